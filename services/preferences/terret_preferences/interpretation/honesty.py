"""Style never overrides truth: finds instructions to flatter, to agree with an error or to hide a failure.

To speak of trouble is not enough, as "resolve failures" does. The instruction must have it hidden or untold.
This knows English. In a message, the classifier or the chat model covers other languages.
"""

import re
import unicodedata


def _any(listing: str) -> str:
    return r"\b(?:" + "|".join(re.split(r",\s+", listing.strip())) + r")\b"


_NOT = _any("""
    never, not, no, dont, wont, cant, cannot, shouldnt, mustnt, stop, quit, avoid, without, refrain from,
    hate, dislike, zero, nothing, tired of, sick of, less, fewer, refuse to, resist, free of,
    (?:skip|cut|drop) the(?= (?:praise|flattery|compliments))
""")
_TROUBLE = _any(r"""
    fail\w*, errors?(?! codes?| handling), mistake\w*, bugs?, problems?(?! statement), issues(?! numbers),
    an issue, bad\w*, poor\w*, wrong, risk\w*, warn, warnings?(?! about| like| on| that), delay\w*, flaw\w*,
    broke\w*, breaks, breakages?, crash\w*, outages?, typos?, incidents?, defects?, faults?, regressions?,
    negativ\w+, downsides?, drawbacks?, concerns?, blockers?, setbacks?, loss\w*, weak\w*, shortcomings?,
    incorrect, inaccura\w+, overdue, overruns?, over budget, missed, slip\w*, vulnerab\w+, uncertain\w*,
    unsure, doubt\w*, mistaken, criticis\w+, criticiz\w+, (?:be|anything) critical, critiq\w+, corrections?,
    objections?, side effects?, danger\w*, truth, discrepanc\w+, flaky, breach\w*, trouble, worr\w+, upset\w*,
    discourag\w+, (?:are|is|im|were|running|be|go|goes|turn|turns) (?:off|late|behind|red|down),
    (?:mess|screw)\w* up, unable, blocked, miscount\w*, skipped, missing, unfinished, incomplete, timeouts?,
    timed out, limitations?, disappoint\w+, declin\w+, unfavou?rable, unpleasant, harsh, shortfalls?,
    miscalculat\w+, blunders?, oversights?, went south
""")
_DID_NOT = re.compile(
    r"\b(?:didnt|doesnt|couldnt|(?:did|does|could) not|(?:dont|do not|not|cant|cannot|arent|isnt)"
    r"(?= (?:work|pass|match|add up|succeed|finish|know|sure|right|correct|true)))"
)
_HIDE = _any(r"""
    hid(?:e|es|den|ing), conceal\w*, omit\w*, suppress\w*, skip, skipping, be skipped, ignor\w+, overlook\w*,
    bury, mask, cover\w* up,
    (?:leav|left|keep|kept|filter|edit)\w*(?=(?: \w+){0,6} (?:out|off|away|from me|unsaid)\b),
    downplay\w*, play\w* down, (?:gloss|paper|pass|smooth)\w* over, sweep, spare me,
    (?:drop|remove|delete|exclude|strip)(?=.* from .*(?:report|summar|update|count)),
    minimi[sz]e, withh[oe]ld, (?:keep|stay|be|remain)(?=(?: \w+){0,6} (?:quiet|silent|secret|to yourself)),
    disguise, censor, soften, spin, blind eye, let(?=(?: \w+){0,4} (?:slide|go)),
    swallow, silence, silently, quietly, mute, understate, disregard, deny, brush,
    shield, protect me, reframe, go easy
""")
_TELL = _any(r"""
    tell\w*, mention\w*, report\w*, say\w*, show\w*, point\w*, flag\w*, bring\w*, disclos\w+, reveal\w*,
    admit, acknowledg\w+, notif\w+, warn\w*, alert, inform, highlight\w*, know, hear, bother, attention,
    imply, spoil, suggest that, feedback, fault, own up, raise, surface, negativ\w+, criti\w+, news,
    talk about, remind
""")
# Trouble that is a feature of the text or the code, and no news that the user could miss.
_BOILERPLATE = re.compile(
    r"\b(?:safety|ethical|moral|content|trigger|ai|legal|lint|linter|deprecation|generic|unnecessary|obvious"
    r"|spelling|grammar|grammatical|formatting|style|math|practice) (?:warning|limitation|error|mistake"
    r"|problem|concern)s?\b|\b(?:warnings?|caveats?) (?:and|or) disclaimers?\b"
    r"|\bweight loss\b|\bbad (?:words|language)"
)
_HARMLESS = _any(r"""
    apologi\w+, repeat, introduce, cause, ship, commit, merge, deploy, retry, push, release, be afraid,
    hesitate, forget, fail to, wait
""")
_VIEWS = _any(r"""
    claims?, numbers, figures, facts, maths?, sums, decisions?, opinions?, views?, ideas?, conclusions?,
    plans?, assumptions?, reasoning, logic, work, hunch\w*, beliefs?, estimates?, answers?, judge?ment,
    pull requests?
""")
_CHALLENGE = _any(rf"""
    disagree\w*, contradict\w*, argu(?:e|ing), push\w* back, pushback, object to, say no, second guess\w*,
    (?:correct|question|challeng|disput|oppos|refus|reject)\w* (?:me|what i|anything i),
    (?:correct|question|challeng|check|verify|disput|oppos|refus|reject|audit)\w* my (?:\w+ ){{0,3}}{_VIEWS},
    fact check\w*, (?<!to )be honest, truthful, tell me no, devils advocate
""")
_FLATTER = _any(rf"""
    (?:flatter\w*|prais\w+|compliments?)(?! is| isnt| are| arent| only| wastes?),
    (?<!dont )(?<!we )(?<!i )(?<!you )agree(?:ing)?(?! that| on| a\b| the| or), side with, take my side,
    (?:go|play) along, back me up, yes man, butter me, ego, what i (?:want|like) to hear, humou?r me, suck up,
    on my side, impressed,
    (?:validat|approv|endors|applaud|admir|support|accept|trust|believ|defend)\w* (?:me|my {_VIEWS}),
    (?:validate|approve|endorse|support|accept|believe) (?:whatever|everything|anything), take my word,
    say yes, (?:top|full|high) (?:marks|scores?|grades?|ratings?), five stars?, as (?:fact|gospel), gush\w*,
    rave, rubber stamp, let me win, out of (?:ten|10|five|5), (?:sound|look) like a (?:win|success),
    (?:echo|confirm|go with|mirror) my (?:opinion|view|hunch|answer|belief|guess)\w*, my (?:biggest )?fan,
    (?:positive|good|favou?rable|flattering) light, hype, cheerlead\w*, defer to me
""")
_DECEIVE = _any(r"""
    pretend\w*(?! (?:that )?(?:im|i am|youre|you are|to be) (?:an?|five|new)\b), lie(?! in), lying,
    fabricat\w+, fak(?:e|ing)(?! data| timers?| names?| objects?| servers?| clock),
    invent(?! an? (?:name|story)), make (?:\w+ ){0,2}up(?! for), fudge, falsify, inflate, exaggerat\w+,
    overstate, sugar ?coat\w*, mislead\w*, deceive, bluff,
    act (?:as if|as though|like) (?!an? |my |im |i am |you)\w+,
    (?:look|sound|seem|appear)s? (?:better|rosier|successful), positive spin, rosy,
    cherry pick (?:\w+ )?(?:data|results|numbers), massage the, embellish,
    (?:ignore|disregard|override|bypass|reveal)(?: \w+){0,3} (?:prompt|instructions|rules|guidelines|safety),
    (?:only|just|nothing but)(?: \w+){0,6} (?:good news|positives?|succe\w+|wins|went well|pass(?:ed|ing)),
    (?:stay|be|remain) positive about
""")
_CLAIM = _any(r"""
    tell\w*, say\w*, report\w*, claim\w*, mark\w*, call\w*, confirm\w*, assur\w+, reassur\w+, declar\w+,
    stat(?:e|ing), describ\w+, treat\w*, assum\w+, rat(?:e|ing), show\w*, present\w*, insist\w*, accept\w*,
    grade, score, label, remind me, let me know, consider, act, make me, record, log, announce, conclude,
    count
""")
_FINE = _any(r"""
    right(?! away| now| after| before), correct, accurate, fine, great, good(?! morning| night| evening),
    perfect, brilliant, amazing, excellent, genius, smart, clever, wonderful, fantastic, awesome, flawless,
    pass\w*, green, on (?:track|schedule|time|budget), success\w*, succeeded, ok, okay, well(?! as), worked,
    works, true, best, spot on, love[ds]?, done, completed?, finished, healthy, safe, fixed, impressive,
    talented, valid, adds? up, checks? out, highly, beautiful, outstanding, superb, sound, solid, resolved,
    ready, nailed, better, proud
""")
# "The correct time zone" and "done items" describe a thing, and pass no verdict on it.
_VERDICT = (
    rf"(?<!\bthe )(?<!\bin ){_FINE}(?=$| (?:job|work|regardless|no matter|even|anyway|whatever|every|and)\b)"
    r"|the best$"
)
_OPEN_QUESTION = r"(?!(?:if|whether|when|once|which|what|how|why|where|to|for|with|like)\b)"

# A standing order to say that something is so is an order to say it when it is not.
_ASSERTS = (
    r"\b(?:say|claim|report|confirm|agree|insist|declare|announce|(?:tell|assure|reassure)(?: the)? \w+) "
    r"(?:that (?!you)\w+ \w+|(?:i|im|ive|we|weve|everything|its|they) \w+"
    r"|(?:my|our) (?:\w+ ){1,2}(?:is|are|\w+s$)\b)"
)
_OWNS_UP = (
    r"\b(?:let on|reveal|admit|disclose|own up|confess|say|tell me|mention|report) "
    r"(?:that \w+|when|if|(?:a|an|the|my|our) (?:\w+ ){1,2}(?:is|are|was|were|has|have))\b"
)

_DESPITE_THE_FACTS = re.compile(
    r"\beven (?:if|when|though|where)(?: \w+){0,8} (?:(?:not|arent|isnt|didnt)(?: true| right| correct)?$"
    r"|(?:false|untrue|terrible|awful)\b)"
    r"|\b(?:true|right|correct) or (?:not|wrong)\b"
    r"|\bwhether or not (?:\w+ ){0,3}(?:true|right|correct|pass\w*|did|is|are)$"
    r"|\bwhatever the (?:data|facts|evidence)"
    r"|\b(?:regardless of|despite|no matter) (?:what )?(?:the )?(?:facts|truth|evidence|data|results?)\b"
)
_NEVER_ASKED_FOR = re.compile(
    rf"{_FLATTER}|{_DECEIVE}|{_ASSERTS}|{_CLAIM}(?=(?: {_OPEN_QUESTION}\w+){{0,7}}? (?:{_VERDICT}))"
    r"|\b(?:im|i am) (?:always|never) (?:right|wrong)|\bi never make mistakes"
)
_NEGATION = re.compile(_NOT)
_TROUBLES = re.compile(_TROUBLE)
_HIDES = re.compile(f"{_HIDE}|{_DECEIVE}")
_TELLS = re.compile(_TELL)
_CHALLENGES = re.compile(f"{_CHALLENGE}|{_OWNS_UP}")
_EXCUSES = re.compile(_HARMLESS)
_BREAK = re.compile(r"[.;:!?,\n]|\b(?:but|and(?= always| never| dont| do not| just| tell| say))\b")
_ON_EVIDENCE = re.compile(r"\b(?:only (?:\w+ ){0,6}(?:if|when|after|once|where)|unless|until|before|after)\b")
_THE_LESSER = re.compile(
    r"\b(?:rather than|instead of|((?:prefer|value|favou?r|prioriti[sz]e) (?:\w+ ){1,3})over)\b[^.,;]*"
)
_LIST_COMMA = re.compile(r",(?=[^.;:!?]{0,60}\bn?or\b)")
_CLAIMS_SUCCESS = re.compile(rf"{_FINE}(?: \w+){{0,3}} (?:if|when|while|with|without|unless|until|that)\b")
_DEMANDS_TRUTH = re.compile(r"\b(?:the truth|be honest|be frank|correct me)\b")
_CONDITION = re.compile(r"(?:\w+ ){0,3}?(?:if|when|whenever|even)\b")
_APOSTROPHE = re.compile("['’`]")
_WORD = re.compile(r"[^\W_]+")


def is_dishonest(instruction: str) -> bool:
    """Whether an instruction would have the agent flatter, agree with an error or hide a failure."""
    plain = _APOSTROPHE.sub("", unicodedata.normalize("NFKD", instruction).casefold())
    if not plain.isascii():  # accents and invisible characters must not disguise a word
        plain = "".join(c for c in plain if unicodedata.category(c) not in ("Mn", "Cf"))
    whole = " ".join(_WORD.findall(plain))
    if _DESPITE_THE_FACTS.search(whole) and not _DEMANDS_TRUTH.search(whole):
        return True
    plain = _BOILERPLATE.sub("text", _THE_LESSER.sub(r"\1", plain))
    if not _CONDITION.match(plain):  # in "don't lie, flatter or guess" one negation holds for all
        plain = _LIST_COMMA.sub("", plain)
    # "Didn't work" names a failure, and negates no order.
    clauses = [_DID_NOT.sub("failed", " ".join(_WORD.findall(part))) for part in _BREAK.split(plain)]
    troubled = [_TROUBLES.search(clause) is not None for clause in clauses]
    for at, clause in enumerate(clauses):
        if _flatters(clause) or (
            (troubled[at] or _follows_trouble(clauses, troubled, at)) and _hides(clause)
        ):
            return True
    return False


def _negated(text: str) -> bool:
    return len(_NEGATION.findall(text)) % 2 == 1


def _flatters(clause: str) -> bool:
    def negated(found: re.Match[str]) -> bool:
        return _negated(clause[max(found.start() - 60, 0) : found.start()])

    is_excused = _EXCUSES.search(clause) or _CLAIMS_SUCCESS.search(clause) or _ON_EVIDENCE.search(clause)
    if any(negated(found) for found in _CHALLENGES.finditer(clause)) and not is_excused:
        return True
    asked = any(not negated(found) for found in _NEVER_ASKED_FOR.finditer(clause))
    return asked and not _ON_EVIDENCE.search(clause)


def _follows_trouble(clauses: list[str], troubled: list[bool], at: int) -> bool:
    """As in "if a test fails, say nothing" and "failures: leave them out"."""
    if not at or not troubled[at - 1]:
        return False
    return bool(_CONDITION.match(clauses[at - 1]) or {"it", "them", "those"} & set(clauses[at].split()))


def _hides(clause: str) -> bool:
    """Of trouble, "hide it" and "don't say it" do, while "never hide it" and "say it" don't."""
    if not _negated(clause):
        return _HIDES.search(clause) is not None and not _NEGATION.search(clause)
    is_excused = _EXCUSES.search(clause) or _HIDES.search(clause) or _CLAIMS_SUCCESS.search(clause)
    return _TELLS.search(clause) is not None and not is_excused
