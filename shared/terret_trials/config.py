"""The `[suites]`, `[runner]` and `[proposer]` tables of terret.toml."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasChoices, Discriminator, Field, JsonValue, Tag, model_validator

from terret.model import Model

Side = Literal["dev", "heldout"]
ScorerName = Literal["exact", "contains", "regex", "number", "json", "judge", "runner"]


def _not_a_credential(name: str) -> str:
    if name.upper().startswith("TERRET_"):
        raise ValueError(f"{name} belongs to Terret's services, and no run may see it")
    return name


def _function(name: str) -> str:
    module, _, function = name.partition(":")
    if not module or not all(part.isidentifier() for part in function.split(".")):
        raise ValueError('name a module and a function, as in "agent:run"')
    return name


def text_encoding(name: str) -> str:
    """Check that Python knows an encoding by this name."""
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f'no encoding is called {name!r}; "windows-1252" and "shift_jis" are two') from None
    return name


Encoding = Annotated[str, AfterValidator(text_encoding)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$"), AfterValidator(_not_a_credential)]
Function = Annotated[str, AfterValidator(_function)]
Command = Annotated[tuple[Annotated[str, Field(pattern=r"^[^\x00]*$")], ...], Field(min_length=1)]
Url = Annotated[str, Field(pattern=r"^https?://[^\s/]+\S*$")]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Concurrency = Annotated[int, Field(ge=1, le=1_024)]


class Columns(Model):
    """What a suite's file calls each part of a case, where that is not one of the usual names."""

    input: str | None = None
    expected: str | None = None
    id: str | None = None
    slices: str | None = None


class Encodings(Model):
    """The encoding of each suite's file, where that is not Unicode."""

    dev: Encoding | None = None
    heldout: Encoding | None = None


class SuitesConfig(Model):
    """The `[suites]` table: the two files, and how to read them."""

    dev: str
    heldout: str
    columns: Columns = Columns()
    encodings: Encodings = Encodings()


class Price(Model):
    """What a model costs, in dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ModelSettings(Model):
    """How a model is asked. What is left out is left to the provider, but for the limit on output."""

    max_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=1)
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop_sequences: tuple[str, ...] | None = None
    thinking: bool | Literal["minimal", "low", "medium", "high", "xhigh", "max"] | None = Field(
        None, validation_alias=AliasChoices("thinking", "reasoning_effort")
    )
    extra_body: dict[str, JsonValue] | None = None
    """More fields for each request, in the provider's own words."""


class Program(Model):
    """The user's code, as a runner or a scorer: how it is called, and all that it may reach."""

    python: Function | None = None
    command: Command | None = None
    url: Url | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    """Sent to `url`. `${NAME}` stands for a variable in `env`."""
    timeout_s: Seconds = 600
    env: tuple[Variable, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()
    gateway: bool = True
    """Whether its model calls pass through the gateway, where `env` lists a provider's key."""
    network: bool = True
    """Whether it may reach more of the network than the gateway."""
    price: Price | None = None

    @property
    def name(self) -> str:
        """What errors and logs call the program."""
        return self.python or self.url or " ".join(self.command or ())

    @property
    def is_local(self) -> bool:
        """Whether it runs on the worker's own machine."""
        return bool(self.python or self.command)

    def _one_of(self, *kinds: str) -> Self:
        given = [kind for kind in kinds if getattr(self, kind)]
        if len(given) != 1:
            found = f", not {' and '.join(given)}" if given else ""
            raise ValueError(f"give one of {', '.join(kinds[:-1])} or {kinds[-1]}{found}")
        return self


class CustomScorer(Program):
    """A scorer that is the user's own code."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        return self._one_of("python", "command", "url")


class Judge(Model):
    """The model that the `judge` scorer asks."""

    model: str
    base_url: Url | None = None
    price: Price | None = None
    settings: ModelSettings | None = None
    rubric: str = ""


Scorer = Annotated[
    Annotated[ScorerName, Tag("name")] | Annotated[CustomScorer, Tag("table")],
    Discriminator(lambda scorer: "name" if isinstance(scorer, str) else "table"),
]


class Overrides(Model):
    """What differs for one suite's runs."""

    python: Function | None = None
    command: Command | None = None
    url: Url | None = None
    model: str | None = None
    base_url: Url | None = None
    price: Price | None = None
    settings: ModelSettings | None = None
    headers: dict[str, str] | None = None
    scorer: Scorer | None = None
    judge: Judge | None = None
    environment: str | None = None
    concurrency: Concurrency | None = None
    timeout_s: Seconds | None = None
    env: tuple[Variable, ...] | None = None
    reads: tuple[str, ...] | None = None
    writes: tuple[str, ...] | None = None
    sockets: tuple[str, ...] | None = None
    gateway: bool | None = None
    network: bool | None = None
    deterministic: bool | None = None
    pinned: bool | None = None
    share_replies: bool | None = None
    plain: bool | None = None
    output: str | None = None


KINDS = ("python", "command", "url", "model")


class RunnerConfig(Program):
    """The `[runner]` table: how runs are made and scored."""

    model: str | None = None
    base_url: Url | None = None
    settings: ModelSettings | None = None
    prompt: str | None = None
    """The harness file that the `model` runner sends. By default, every Markdown and text file."""
    plain: bool = False
    """The function or command is the agent's own: it takes a case's input, and gives the output."""
    output: str | None = None
    """The attribute or key that holds the output, where a plain runner gives more than that."""
    scorer: Scorer = "exact"
    judge: Judge | None = None
    environment: str = ""
    concurrency: Concurrency = 8
    deterministic: bool = False
    pinned: bool = False
    share_replies: bool = True
    """Whether runs that are compared get the same reply to the same request."""
    files: tuple[str, ...] = ()
    """Patterns, in the manner of .gitignore, that add files to the snapshot or, after `!`, take them out."""
    dev: Overrides | None = None
    heldout: Overrides | None = None

    @property
    def name(self) -> str:
        """What errors and logs call the runner."""
        return self.model or super().name

    @property
    def programs(self) -> list[Program]:
        """The runner, and the scorer where that is the user's code too."""
        return [self, self.scorer] if isinstance(self.scorer, CustomScorer) else [self]

    def for_side(self, side: Side) -> "RunnerConfig":
        """This config with one side's overrides applied, and no trace of the other's."""
        overrides = {key: value for key, value in getattr(self, side) or () if value is not None}
        if overrides.keys() & KINDS:
            overrides = dict.fromkeys((*KINDS, "price", "settings")) | overrides
        return self.model_copy(update=overrides | {"dev": None, "heldout": None})

    @model_validator(mode="after")
    def _each_side_is_complete(self) -> Self:
        for config in (self.for_side("dev"), self.for_side("heldout")):
            config._one_of(*KINDS)
            if config.scorer == "judge" and not (config.judge or config.model):
                raise ValueError('the judge scorer needs a model, as in judge = { model = "openai:MODEL" }')
            if config.plain and (not config.is_local or config.scorer == "runner"):
                raise ValueError("plain is for a python or command runner that does not score itself")
            if config.output and not config.plain:
                raise ValueError("output needs plain = true")
            if config.scorer == "runner" and config.model:
                raise ValueError("the model runner does not score itself; choose another scorer")
        return self


class ProposerConfig(Model):
    """The `[proposer]` table."""

    model: str | None = None
    """Writes and criticises edits. Without it, only the strategies that need no model run."""
    base_url: Url | None = None
    price: Price | None = None
    settings: ModelSettings | None = None
    command: Command | None = None
    """A coding agent that edits a copy of the harness. The next four keys are for it."""
    env: tuple[Variable, ...] = ()
    reads: tuple[str, ...] = ()
    network: bool = False
    timeout_s: Seconds = 1_800
    rounds: int = Field(8, ge=1, le=1_000)
    edits: int = Field(48, ge=1, le=100)
    """The most new edits in one round."""
    budget_usd: float = Field(150, gt=0)
    """A campaign's cap on model calls and dev runs."""
    max_runs: int | None = Field(None, ge=1)
    """A campaign's cap on dev runs, for a runner that reports no cost."""
    patience: int = Field(3, ge=1)
    """A campaign stalls after this many rounds in a row that find nothing."""
    strategies: tuple[str, ...] | None = Field(None, min_length=1)
    """By default, all that are installed."""
