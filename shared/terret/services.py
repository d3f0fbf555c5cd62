"""The names of Terret's services."""

from typing import Literal, get_args

ServiceName = Literal["proposer", "gate", "ledger", "preferences"]

SERVICES: tuple[str, ...] = get_args(ServiceName)
