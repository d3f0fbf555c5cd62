"""What a statement from the API or the page says."""

from terret.api.preferences import Statement
from terret.errors import Invalid
from terret_preferences.domain.aspects import ASPECTS, OTHER
from terret_preferences.domain.state import Preference
from terret_preferences.interpretation import Signal, normalize_name


def as_signal(preference: Preference, words: str | None) -> Signal:
    """A stored preference, as if the user had just said it."""
    return Signal(
        kind="standing",
        aspect=preference.aspect,
        value=preference.value,
        scope=preference.scope,
        words=words,
        need=preference.need,
        expires=preference.expires_at,
    )


def resolve_statement(statement: Statement, said: Signal | None, old: Signal | None) -> Signal:
    """The wish in a statement, where `said` is what its text says. A correction keeps what it leaves out."""
    if said and old:
        signal = said._replace(scope=old.scope, expires=said.expires or old.expires)
    elif said:
        signal = said
    elif old and statement.aspect in (None, old.aspect):
        signal = old._replace(value=statement.value or old.value)
    elif old:
        signal = Signal("standing", statement.aspect, statement.value, old.scope, expires=old.expires)
    else:
        signal = Signal("standing", statement.aspect, statement.value)
    is_in_own_words = signal.aspect == OTHER and signal.words and signal.value is None
    if not is_in_own_words:
        _check_value(signal.aspect, signal.value)
    scope = signal.scope
    if "task" in statement.model_fields_set:
        scope = scope._replace(task=normalize_name(statement.task))
    if "setting" in statement.model_fields_set:
        scope = scope._replace(setting=normalize_name(statement.setting))
    expires = statement.expires_at if "expires_at" in statement.model_fields_set else signal.expires
    return signal._replace(scope=scope, expires=expires)


def _check_value(aspect: str | None, value: str | None) -> None:
    if aspect not in ASPECTS:
        raise Invalid(
            f"aspect: must be one of {', '.join(ASPECTS)}. For any other, give `text` and no `value`."
        )
    if value not in ASPECTS[aspect].values:
        raise Invalid(f"value: for {aspect} it must be one of {', '.join(ASPECTS[aspect].values)}.")
