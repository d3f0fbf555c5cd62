"""The words for each value of each aspect, written as in `grammar_words`, by how they behave.

quality   an adjective: asked for ("be formal") or complained of ("so formal")
virtue    an adjective that is a complaint only with "too": "very concise" is praise
change    a comparative or a verb, which asks for the value unless it is negated
thing     a noun, which may also have a topic: "details about Berlin" is a request
cure      means this value however it is put: nobody asks for waffle
weak      counts only in a standing instruction: "go ahead" alone is an approval
"""

_POINT = """(
    point|main point|key point|answer|conclusion|conclusions|decision|result|results|bottom line|ask|tldr|
    recommendation|takeaway|takeaways|key takeaway|main takeaway|headline|verdict|outcome|upshot|punchline|
    news|gist|key message|main message|key finding|key findings|main thing|important part|what matters|
    most important thing|most important part|most important point|summary
)"""

_AMOUNT = "(NUMBER|a|one|two|three|four|five|a few|a couple of) (word|line|sentence)(s|)"

STYLE = {
    ("length", "shorter"): {
        "quality": "short, terse, small, compact, minimalist, bare bones, breif",
        "virtue": """
            (quick|fast) to read, (quick|fast) read(s|), easy to skim, brief, briefly, concise, concisely,
            consise, succinct, succinctly, tight, snappy, crisp, pithy, lean, punchy, short and sweet,
            condensed, tersely, skimmable, bite sized, (short|brief) and to the point
        """,
        "cure counted": f"""
            {_AMOUNT} each, only (need|needed|want|wanted) {_AMOUNT},
            (to|under|within|in|just|only|below|at) {_AMOUNT}, (max|maximum of|at most|less than) {_AMOUNT},
            no (more|longer) than {_AMOUNT}, (at|) {_AMOUNT} (max|tops|at most|or less|or fewer)
        """,
        "thing": "brevity, concision, conciseness, one liner(s|)",
        "change": """
            shrink, cut short, no (longer|more) than (a|one|half a) (paragraph|page|screen),
            (cut|bring|keep|reduce) (the|) (length|word count) (down|), (me|just|only|want|need) the gist,
            (cut|trim) (this|it), less (is|) better, the (basics|essentials) only, shorter, briefer, tighter,
            terser, leaner, snappier, crisper, punchier, shortest, shorten, condense, trim, tighten, compress,
            abridge, halve, (cut|pare|boil|slim|whittle) (it|this|that|them|) (down|back),
            cut (it|this|that|) (in|by) half, half (the length|as long|the size), (fewer|less) words,
            as few words as (possible|you can), (to|at) a minimum,
            (just|only) the (essentials|basics|highlights), (just|only) the (gist|key points|facts|headlines),
            to the essentials, less is more, less text, keep (it|them|things) quick, (write|say|talk) less
        """,
        "cure": """
            (twice|three times) as long as, pad (it|things|them|) out, not reading (all|) (that|this),
            (a lot|too much|so much) to (read|take in|digest), long read, windy, prolix, dragging, repetitive,
            too (dense|big|heavy), essay length, word salad, yapping, wordy, wordiness, long winded,
            longwinded, rambling, ramble(s|d|), rambly, waffle, waffling, waffly, fluff, padding, padded,
            filler, bloated, bloat, verbosity, wall(s|) of text, (drags|goes) on, tl;dr, tl dr,
            too much (text|information|info|to read|writing), too many words, overlong, to long,
            (not|dont need|dont want|didnt ask for|like|its|this is) (a novel|an essay),
            (write|talk|say|wrote|written|said|explain) too much,
            (needs|need) (cutting|trimming|shortening|a trim), over explain(ing|), overexplain(ing|),
            drone on
        """,
    },
    ("length", "longer"): {
        "quality": "long, lengthy, verbose, exhaustive, elaborate, extensive, long form, expansive",
        "virtue": """
            detailed, thorough, thoroughly, comprehensive, in depth, indepth, fleshed out, at length, meaty,
            in (full|great|more|) detail, explain in full, substantial, comprehensively, exhaustively, deep
        """,
        "change counted": f"(more than|longer than|over|exceed|beyond|at least) {_AMOUNT}",
        "thing": "detail, details, depth, (full|whole) (picture|story), specifics, substance, elaboration",
        "change": """
            (needs|need) (expanding|fleshing out), tell me more, (go|dig|dive) deep(er|), more to it,
            expand on (it|this|that), elaborate on (it|this|that), (explain|cover) (every|each) step,
            step by step, longer, fuller, deeper, lengthier, meatier, expand, lengthen,
            flesh (it|this|that|them|things|) out,
            (more|full|fuller) (explanation|explanations|information|info|reasoning),
            (explain|say|write) more, explain (everything|things|it|) (fully|in full|properly),
            spell (it|things|everything) out, deep dive(s|), beef (it|this|that|) up
        """,
        "cure": """
            (bit|little|pretty|very|rather|so) (bare|light|basic), barebones,
            too (basic|simple|simplistic|abrupt), sketchy, (only|barely) scratches the surface, sparse,
            skimpy, superficial, shallow, cursory, too (thin|little|light|vague|bare|high level), to short,
            thin, bare, (dont|never|do not) (skimp|hold back) (on|) (the|) (detail|details|)
        """,
    },
    ("opening", "direct"): {
        "cure": f"""
            (get|gets|getting|go|come|cut|jump|skip) (straight|right|) to the {_POINT},
            (straight|right) to the {_POINT}, cut to the chase, bluf,
            (bury|buried|burying|buries) the (lede|lead), (bury|buried|burying|buries) the {_POINT},
            {_POINT} (is|was|gets) buried, throat clearing, (beat|beating) (around|about) the bush,
            (dive|jump|get|go) (straight|right) (in|into it|to it)
        """,
        "change": f"""
            (start|begin|open|lead|starting|leading|opening) (off|) with (the|your|a|) {_POINT}, front load,
            {_POINT} (first|up front|upfront|on top|up top), {_POINT} (at|to) the (top|start|beginning),
            {_POINT} (before|in the first line|in the first sentence), {_POINT} (goes|comes|go|come) first,
            {_POINT} (should|must) (always|) (go|come|be) (first|at the top|up front)
        """,
        "virtue": "direct, to the point, upfront",
        "change opened": f"with (the|your|a) {_POINT}",
    },
    ("opening", "background"): {
        "thing": """
            pleasantries, small talk, (set|setting) up, niceties, preambling, recap at the (start|top),
            background, context, preamble(s|), intro(s|), introduction(s|), backstory, back story,
            lead in(s|), build up, buildup, scene setting, preface, opener(s|), warm up, wind up, windup,
            preliminaries,
            (opening|introductory|intro) (paragraph|paragraphs|remarks|lines|fluff|waffle|filler),
            history lesson,
            (long|lengthy|long winded|wordy|rambling) (intro|introduction|preamble|opening)(s|)
        """,
        "change": f"""
            set (the|) (scene|stage|context), ease (me|us|the reader) in(to it|), build up to (it|the point),
            {_POINT} (last|at the end|for the end|for last)
        """,
    },
    ("tone", "casual"): {
        "quality": """
            casual, casually, informal, informally, chatty, colloquial, familiar, breezy, chummy, playful
        """,
        "virtue": """
            relaxed, friendly, conversational, conversationally, laid back, easygoing, easy going, chill,
            warm, natural, human, approachable, like a (friend|human|person|mate|buddy|real person),
            lighthearted, light, down to earth, personable, loose
        """,
        "thing": "slang, contractions, banter",
        "change": """
            friendlier, warmer, chattier, looser, lighter, (loosen|lighten) (it|this|that|things|) up, relax,
            loosen, chill out, warm (it|this) up
        """,
        "cure": """
            (robot|lawyer|machine|bot) wrote (it|this), highfalutin, flowery, prim, stodgy,
            too (posh|fancy|rigid|academic|businessy|grand|distant|clinical),
            (nobody|no one) talks like (that|this), stuffiness, officious, stiff, stiffly, stuffy, stilted,
            robotic, starchy, pompous, wooden, uptight, buttoned up, stiffness,
            like a (robot|lawyer|press release|legal document|contract|legal notice|bank|textbook|machine),
            corporate speak, legalese, too (cold|dry|stern|polite|proper), to formal, impersonal,
            bureaucratic
        """,
    },
    ("tone", "formal"): {
        "quality": """
            formal, formally, corporate, official, serious, businesslike, business like, buttoned down
        """,
        "virtue": "professional, professionally, polished, respectful, dignified, courteous",
        "thing": "formality, formalities, professionalism",
        "change": "formali(se|ze), smarten (it|this|) up",
        "cure": """
            unprofessional, flippant, slangy, to casual, overfamiliar, like a (teenager|text message), matey
        """,
    },
    ("format", "bullets"): {
        "thing": """
            bullet(s|), bullet (point|points|list|lists|form|format), bulletpoint(s|),
            (bulleted|numbered) list(s|), bulleted, bullet pointed, dot points, point form, lists,
            (as|in|into|use|it|this) a list, list form(at|), bulleted points
        """,
        "change": "bulleti(se|ze), itemi(se|ze), bullet (it|this|them|these)",
    },
    ("format", "prose"): {
        "thing": """
            prose, paragraphs, (as|in|into) a paragraph, paragraph (form|format), narrative, running text,
            (in|) (full|complete|whole|proper|normal|plain) sentences, (flowing|continuous) text,
            (block|blocks) of text,
            (in|) (plain|flowing|full|proper|normal|regular|continuous) (prose|paragraphs)
        """,
    },
    ("format", "table"): {
        "thing": "table(s|), tabular, (a|) grid, rows and columns",
        "change": "tabulate",
    },
    ("emoji", "some"): {
        "thing": """
            emoji(s|es|), emoticon(s|), smiley(s|), smilies, smiley face(s|), emojy,
            little (faces|pictures|icons)
        """,
    },
    ("emoji", "none"): {"cure": "(emoji|emojis) free, emojiless"},
    ("initiative", "ask"): {
        "change": """
            (ask|check|confirm)(ing|ed|) (me|with me|) (first|before),
            (ask|asking|check|checking|confirm|confirming) (me|with me|) beforehand, (ask|asking) me, asking,
            (check|checking|checked|confirm|confirming|clear it|double check) (in|) with me, checking in,
            check in, (run|running) (it|things|that|this|them|everything|changes|anything) (by|past) me,
            consult(ing|) me,
            (ask|asking|wait|waiting) for (my|) (permission|approval|confirmation|ok|okay|go ahead|sign off),
            (ask|asking) (my|) permission,
            my (permission|approval|confirmation|ok|okay|go ahead|sign off|say so),
            (ask|asking|) clarifying questions, (ask|asking) (me|) (so many|) questions,
            (for|need) (confirmation|permission)
        """,
        "cure": """
            should(ve| have) (asked|checked), who (told|asked) you to, without (telling|consulting) me,
            i (didnt|did not|never) (tell|told|ask|asked|authorise|authorize) you to
        """,
        "weak": "ask, checking, confirming",
    },
    ("initiative", "act"): {
        "change": """
            make (the|these|those|) (decision|decisions|calls) yourself, (handle|sort) (it|things) yourself,
            use your (own|best|) (judgment|judgement|discretion|initiative), take (the|more|) initiative,
            assume, (decide|figure it out|work it out) (for|by|) yourself, make (the call|assumptions), guess,
            assuming, (act|decide|acting) on your own, guessing
        """,
        "virtue": "proactive, autonomous, autonomously, independently",
        "cure": "too many questions",
        "weak": "go ahead, just do (it|things), proceed, get on with it, just act, just (decide|handle it)",
    },
}
