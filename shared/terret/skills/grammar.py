"""The English around a skill's name. Patterns see lower-case text in which other names are a NUL.

Those made by `_before` are searched for at the end of what precedes the name, and those made by `_after` are
matched at the start of what follows it.
"""

import re

_THE = r"(?:(?:the|my|our|that|your|an?|good old|just|only) )*"
_TOOL = r"(?:app|apis?|skill|tool|service|plugin|integration|account|connector|one)"
_NOT = r"(?:not|never|no longer|cannot|\w+n't|(?:do|does|did|wo|ca|would|should)nt)"
_USE = (
    r"(?:us(?:e|ing)|utili[sz](?:e|ing)|via|invoke|launch|leverag(?:e|ing)|integrat(?:e|ing)|prefer|"
    r"(?:switch|change|stick|back|over) to|(?:go|going|stick) (?:with|through|for)|make (?:it|that))"
)
_WORK = r"(?:ask|try|open|run|call|query|check|let|have|fire up|set up|through|thru)"
_TAKE = rf"(?:{_WORK}|search|pick|choose|take|want|do|tell|hit|like|rather|with|from|on|in|into|at|by)"
_OBJECT = r"(?:me|my|us|our|its|their|an?|the|up)\b"


def _before(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern}) ?{_THE}$")


def _after(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\)? ?(?:{_TOOL}\b ?)?(?:{pattern})")


SPACING = re.compile(r"[^\w\0,:;.!?@/'()\n-]+|(?<!\w)'|'(?![a-z])")
UNUSUAL_CHARACTER = re.compile(r"[^a-z0-9 ,:;.!?/()-]")
"""Text without these, or two spaces running, is spared the slower pattern."""
SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[;\n]")
CLAUSE_END = re.compile(
    r"[,:(]|\s-+\s|\b(?:but|so|because|since|though|although|while|then)\b"
    rf"|\b(?:and|just)(?= (?:{_USE}|{_WORK}|order|get|book|play|send|go|put)\b)"
)

# Asking for a skill
CALLED = re.compile(r"(?:^| )[@/]$")
USED = _before(_USE)
WORKED = _before(_WORK)
TAKEN = _before(_TAKE)
CONSULTED = _before(
    r"(?:see|check) (?:if|whether|what)|according to|what (?:does|do)|(?:how|what) about|"
    r"(?:replace|swap) \0 (?:with|for)"
)
INSISTED = _before(
    rf"why {_NOT}(?: \w+){{0,3}}|(?:ca|could|wo|would)n't (?:you|we|i)(?: \w+){{1,3}}|"
    rf"{_NOT} (?:forget|hesitate|mind|wait|worry|care)(?: \w+){{0,3}}|"
    rf"(?:nothing|{_NOT}(?: \w+){{1,4}} any(?:\w+| \w+))(?: else)?,? (?:but|except|other than)(?: {_TAKE})?"
)
WILL_DO = _after(
    r"(?:'s|is|would be|will be|sounds|seems) "
    r"(?:fine|ok|okay|good|best|great|perfect|what i want|the one|my (?:pick|choice))"
    r"(?: (?:for|this|today|here)\b| ?(?:[,.!;]|$))|(?:will do|it is|should|can do|can handle)\b"
)
OPENS = re.compile(r"(?:^|[,:(-]) ?(?:(?:hey|hi|ok|okay|please|just|only|actually|maybe|and|but|so|no),? )*$")
ADDRESSED = _after(r"[,:-]|please|pls|this time|today|instead|again|for (?:this|that|me|once)|only|[.!?]? ?$")
SINGLED_OUT = _after(
    r",? ?(?:please|pls|this time|instead|if (?:possible|you can)|for this\b|not \0)|(?<=\))"
)
NOMINATED = _before(r"preferably|ideally|(?:should|must|has to) be|today it's|not \0,")
AGENT_BEFORE = re.compile(r"\b(?:have|let|get|can|could|give|tell|ask) $")
AGENT_AFTER = _after(
    r"(?:to )?(?:do|handle|take care|deal|sort|pick|find|check|help|book|order)\b|a (?:go|try)"
)
BACK_REFERENCE = re.compile(
    rf"[^\0]*?\b(?:(?P<negation>{_NOT}|avoid|stop)(?: \w+){{0,2}} )?"
    r"(?:(?:use|try|with|from|via|through|ask) (?:it|them|that one|there)\b|(?:them|it) again|"
    r"(?:order|book|buy)(?: \w+){0,3} there)"
)
"""As in "...was great, use it again"."""

# Refusing one
NEGATED = re.compile(
    rf"(?<!that's )(?<!that is )\b{_NOT}\b(?! (?:too|so|very|sure|only|much)\b)|不|别|"
    r"\b(?:refuse|refrain|unless|no (?:need|circumstances|account|way)|boycott\w*)\b"
)
"""Anywhere earlier in the clause."""
EXCLUDED = _before(
    r"(?:no|no more|neither|nor|non|without|except(?: for)?|exclud(?:e|ing)|avoid(?:ing)?|skip(?:ping)?|"
    r"instead of|(?:rather|other) than|(?:apart|aside|away|switch|switching) from|besides|in place of|"
    r"alternatives? to|(?:else|different|better|cheaper|faster)(?: \w+)? (?:than|from)|\0 over|"
    r"(?:any|every)\w*(?: \w+)? (?:but|bar)|stop(?! (?:at|by|in))|quit|ditch|drop|forget(?: about)?|"
    r"leave out|replace|swap|hate|dislike|(?:tired|sick|enough|clear|rid|bored) of|"
    rf"(?:done|fed up|bored) with)(?: \w+ing)?(?: (?:{_USE}|{_TAKE}))?"
)
RULED_OUT = _after(
    r"(?:is |was )?(?:excluded|banned|off limits|out of (?:it|this|the question)|out ?(?:[,.!;]|$))|"
    rf"(?:should|must|can|is)? ?{_NOT} (?:to )?be (?:used|chosen|called)|"
    r"[,?:-] ?(?:no|nope|never again|no thanks|no way|not (?:today|again|this time))\b ?(?:[,.!;]|$)"
)
CRITICISED = _after(
    r"(?:(?:'s|is|was|are|were|has|have|had|been|keeps?|kept|seems?|gets?|got|always|just|so|too|really|very|"
    r"still|being|pretty|totally|way|an?) )+"
    r"(?:awful|terrible|horrible|dreadful|bad|rubbish|useless|broken|down|closed|slow|late|wrong|expensive|"
    r"overpriced|unreliable|disaster|the worst|fail\w+|crash\w+|disappoint\w+)\b|"
    r"(?:sucks|sucked|failed|crashed|(?:messed|screwed) up|let me down|overcharged)\b|"
    rf"(?:(?:is|was|does|did|has|will) )?{_NOT} (?:work\w*|an option|respond\w*|available|(?:any )?good|"
    r"allowed)"
)

# Mentioning one
NARRATES = re.compile(
    r"^ ?(?:(?:and|also|well|yesterday|today|usually|normally|earlier|once|when|after|if) )*"
    r"(?:(?:i|we|he|she|they|someone|everyone|people|last \w+|there|(?:did|have) you)\b|"
    r"(?:my|our|his|her|their)(?: \w+){1,2} (?:\w+s|\w+ed|had|got|went)\b|(?:my|the) last|"
    r"\w+ (?:\w\w+[^e]ed|likes|loves|swears|said|says)\b(?! \w+ \w+))|\b(?:was|were|used to|yesterday)\b"
)
WISHES = re.compile(
    r"\b(?:please|let's|lets|can|could|shall|should|wants?|wanna|needs?|prefer|rather|must|will|trying|"
    r"hoping|(?:have|has|got) to|think|fancy|craving|feel like|mood for|going to|today|this time)\b|'ll\b|"
    r"(?:'d|would) (?:like|love|go)|'m \w+ing(?: \w+){0,5} (?:from|with|via|through) $|"
    r"'(?:m|re) (?:using|integrating|trying|choosing|switching)"
)
STATES = _after(
    r"'s (?:a|an|the|my|been|not|so)\b|(?:is|was|were|are|has|had|did|does|used|seems?|looks?|said|says|told|"
    r"sent|gave|made|took|went|came|lost|forgot|keeps?|\w+n't|"
    r"(?:just|recently|already|always|never|again|once) \w+)\b|"
    rf"\w\w+(?:[^e]ed|[^sui]s) {_OBJECT}"
)
ASIDE = _before(
    r"about|near|next to|opposite|across from|past|outside|behind|beside|around|than|unlike|versus|vs|"
    r"compared (?:to|with)|(?<!'d )(?<!would )(?<!feel )like(?: \w+ \w+ (?:from|at))?|as|called|named|"
    r"^ ?(?:is|was|are)|(?:what|who)(?: is|'s| are| owns)|(?:speaking|thinking|heard) of|thanks to|after|"
    r"(?:news|articles?|reviews?) (?:of|on)|(?:shares?|stock|ceo|history|logo|address|front) (?:of|in)|"
    r"(?:note|down|remember|me|say|heard|know) (?:that|when)|cancel|unsubscribe from|uninstall|"
    r"(?:pay|renew) (?:for )?my|(?:pay|back|refund|pounds|dollars|euros)(?: \w+){0,2} for|"
    r"(?:ride|taxi|cab|car|lift|directions?|route|way|walk|drive|far|take (?:me|us))(?: \w+){0,3} to"
)

# Telling a name from a word
AS_TOOL = re.compile(rf"\)? ?{_TOOL}\b")
ENDS = _after(
    r"[,.!?;:)]|$|(?:please|pls|to|for|and|or|this|today|tonight|now|instead|again|not|if|what|how)\b"
)
ALONE = re.compile(r" ?(?::|,? ?please\b|[.!]?$)")
DETERMINER = re.compile(r"\b(?:the|a|an|my|our|your|this|that|some|any|(?!it's)\w+'s) $")
TITLE_BEFORE = re.compile(r"[a-z] [A-Z][a-z]+ $")
TITLE_AFTER = re.compile(r" [A-Z][a-z]")
"""In the text as written: the name is part of a longer title."""

# Lists of names
JOINS = re.compile(rf"\)? ?(?:/|,? ?(?:n?or|and)(?: from| with| on)?|,? ?n?or {_USE}) ?{_THE}")
LIST_CONTINUES = re.compile(r" ?(?:,? ?(?:n?or|and)|,) ?\0")

# Whole clauses, as written
BREAK = re.compile(r"[,;!?]|\.\s|\b(?:so|but|anyway)\b")
REQUEST = re.compile(
    r"(?i)\s*(?:(?:and|now|just|please|then) )*(?:get|book|order|find|play|send|call|make|put|add|give|show|"
    r"tell|take|check|buy|reserve|write|save|pay|bring|search|set|can|could|will|would|what|how|let's|"
    r"i (?:need|want|would)|i'd)\b"
)
