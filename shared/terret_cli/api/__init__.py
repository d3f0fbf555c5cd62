"""The services' HTTP APIs, with one typed method for each route: `api.gate.propose(submission)`."""

from terret_cli.api.gate import GateApi
from terret_cli.api.ledger import LedgerApi
from terret_cli.api.operations import OperationsApi
from terret_cli.api.preferences import PreferencesApi
from terret_cli.api.proposer import ProposerApi
from terret_cli.api.transport import Transport


class Api:
    """All four services, and the operations routes that each of them has."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.gate = GateApi(transport)
        self.ledger = LedgerApi(transport)
        self.preferences = PreferencesApi(transport)
        self.proposer = ProposerApi(transport)
        self.operations = OperationsApi(transport)
