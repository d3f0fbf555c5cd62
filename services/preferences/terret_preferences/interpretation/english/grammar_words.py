"""The words that carry a message's grammar, by their tags.

Phrases are in lower case with no apostrophes, and `(a|b|)` is a choice. The longest phrase wins, so an idiom
is listed to hide the words in it: "as long as" says nothing about length.
"""

_TIME = {
    # Makes anything that is asked for a standing instruction.
    "lasting": """
        (under|in) any circumstances,
        (starting|as of|from|beginning) (next week|next month|next time|monday|the next one),
        from (now|this) point, for all time, for the foreseeable future, indefinitely, without fail,
        after this, (for|in) the long run, from hereon, in perpetuity,
        (make|set) (it|that|this) (the|my|your) (norm|standard),
        from (now|here|today|this point|this day|this moment|now on|here on|here on out|here on in|tomorrow),
        from (today|tomorrow|this point|this day|this moment|now|here) (on|onward|onwards|forward|forwards),
        (going|moving) (forward|forwards), hence(forth|forward), hereafter, in (the|) future,
        for (the|) future, (by|as a|as the|as your|as my|my|your|the) default, default to,
        as (a|a general|the) rule, as standard, (every|each|any) (single|) time, everytime,
        all (of|) the time, at all times, forever, permanently, (thats|this is|make it|make that) permanent,
        for good, for ever, without exception, no exceptions, in (all cases|every case),
        (standing|general|new|house|ground|golden|hard|blanket|permanent) (rule|order|instruction|request),
        (standing|general) preference, rule of thumb, make (it|that|this) a (habit|rule), make a habit of,
        get in(to|) the habit of, (starting|as of|effective) (now|today|immediately|tomorrow), consistently,
        until (further notice|i say otherwise|i tell you otherwise|told otherwise), for future reference,
        unless (i|im|) (say|ask|asked|specify|tell you|told|request) (otherwise|for more|for it|for them|so|),
        unless otherwise (stated|specified|told|asked), here on out, on an ongoing basis
    """,
    "lasting always": "always, alway, allways, ever, invariably",
    "it these usual": "(future|later|all) ones",
    "every usual future": "future, subsequent",
    "lasting always not": "never, under no circumstances, at no point, on no account",
    "lasting anywhere": """
        everywhere, anywhere, across the board, (in|for|with|on|across|to) (everything|anything),
        (everything|anything|whatever) (that|) you (write|send|produce|draft|do|say|give) (me|to me|for me|),
        (whatever|no matter|regardless of) (what|) the (task|topic|subject|context) (is|), globally,
        (all|every|any) (task|tasks|conversation|conversations|context|contexts), no matter what, universally
    """,
    # Makes a known aspect stand, but is too loose to put the user's words into every later prompt.
    "usual": """
        in general, generally, usually, normally, typically, as a habit, (remember|bear in mind) (that|),
        note that, keep (doing that|doing it|it up|it that way), keep (that|this|) in mind, for the record,
        altogether, full stop, my preference (is|), (whenever|where|wherever|when) (possible|you can), rule,
        policy, dont forget (to|that|)
    """,
    "usual not": "no more, stop (using|putting|adding|including|sending|giving), quit using, ban",
    # Says that it lasts, but not that it holds beyond this task.
    "onward": "next time (round|around|)",
    "onward not": "stop, quit",
    "anymore": "anymore, any more, any longer",
    "in situation": """
        in (this|that) (situation|setting|context|mode|place), in (situations|settings) like this
    """,
    "once": """
        tomorrow(s|), this (afternoon|evening|month|months|quarter|quarters),
        (dont|do not) make (a habit of it|it a habit|this a habit), (not|isnt) a (rule|habit),
        this time around, (just|only|for|) this (once|time|one time), this time (only|around|round),
        for (now|once|the moment), (just|only) (for|on|in|with|) (this|that) (one|),
        (for|on|with) (this|that) one, this one only, today, (for|just) today, todays, tonight, right now,
        for the time being, (a|as a|) one (off|time thing), (as an|make an|one) exception, exceptionally,
        in this (case|instance), on this occasion, temporarily, (just|only) (here|now|once), here only,
        (for|in) this (particular|specific), this (week|weeks|morning)
    """,
    "likewise": "(write|do|keep|make) (them|it) (that way|like that|like this|this way)",
    "filler": """
        change of (plan|plans), one thing, quick thing, to be clear, that said, having said that,
        just so you know, for what its worth, to be honest, listen, alright, once (again|more), yet again,
        as always, as ever, as usual, like always, not just (this time|this once|today|now|this one|here),
        not only (this time|today|now|this one)
    """,
}

_TAKING_BACK = {
    "retract": """
        taking back, withdrawing, retracting, forget it, (scratch|strike|forget|disregard|ignore|scrap) that,
        never mind, nevermind, nvm, i take (that|it) back, (i|) take back,
        (changed|change of) (my|) (mind|heart), retract, withdraw, revoke, rescind, unlearn, forget (about|i),
        (go|going|switch|revert|return|) back to (normal|default|the default|how it was),
        (go|switch|revert|return|) back to (your|the) (usual|normal|old|regular|default), i was wrong about,
        (no longer|doesnt|does not|dont|do not) (applies|apply|stands|stand|holds|hold|matters),
        is (void|lifted)
    """,
    # Takes back only what is named as having been said: "drop that rule", but not "drop the intro".
    "undo not verb": """
        forget, ignore, disregard, cancel, undo, drop, remove, delete, scrap, scratch, ditch, lift, clear,
        erase, reset, discard, stop (following|applying), get rid of, abandon
    """,
    "said": """
        ban, what i (just|) (said|told you|asked|wrote|mentioned|requested) (for|),
        (i|ive) (said|told you|asked|mentioned), i (ever|) (asked|told) (you|for), instruction(s|),
        preference(s|), request, requirement, restriction, rules,
        (earlier|previous|last) (note|comment|remark), (thing|bit|stuff) about, guidance, ever said
    """,
    "said usual": "rule, my preference (for|)",
    "cancels": "forget, ignore, disregard, cancel, undo, scrap, scratch",
    "earlier": "earlier, previously, before, i (said|asked|told you|mentioned|wanted), last time",
    "release": """
        no longer, (dont|do not|doesnt|does not) (need|have) to, no need (to|for), neednt, need not,
        (dont|do not) (need|care|mind|bother|worry), not (necessary|needed|required)
    """,
    "release anymore": """
        (dont|do not|doesnt|does not) always (have to|need to|), not always, no longer, you (can|may) stop,
        stop (keeping|making)
    """,
    "allow": """
        you (can|may), feel free to, (its|it is) (ok|okay|fine) to, (is|are) (ok|okay|fine|allowed|welcome)
    """,
}

_POLARITY = {
    "not": """
        not, no, dont, do not, doesnt, didnt, isnt, arent, wasnt, werent, wont, cant, cannot, nor, neither,
        without, zero, none, nothing, less, fewer, instead of, rather than, as opposed to, in place of, than,
        enough (with|of), no need (to|for), (dont|do not) (need|have) to, (dont|do not) (need|bother), sans,
        neednt, need not, no longer, hardly, barely, minus, free of, wouldnt, couldnt, havent, hasnt, minimal
    """,
    "not verb": """
        cut (down|back) on, stop with, pass on, forgo, forego, no more of, avoid, skip, omit, lose,
        cut (out|back on|down on|), leave (out|off), take out, strip (out|), spare me, refrain from,
        (stay|steer|keep) (away from|clear of), lay off, (go|) easy on, ease (up|off) (on|), kill,
        (tone|dial) (down|back), reduce, minimi(se|ze), limit, hold off on, do without, do away with, nix,
        axe, exclude, eliminate, dispense with, knock off, trim the, chill with, cool it with, replace, swap
    """,
    "not modal": "shouldnt, mustnt, (are|is) not to",
    "lasting always not modal please": "(you are|youre|are|is) never to",
    "lasting always modal": "can always",
    "want taste it": "(like|love) (it|things)",
    "verb opens": "open, start, begin, lead, kick off",
    "not want taste": """
        (hate|dislike|dont like|do not like) it (when|if) (you|), hate, dislike, detest, loathe, despise,
        (cant|cannot) (stand|bear), (not a|no) (big|) fan of, (tired|sick) of, fed up (with|of), allergic to,
        (dont|do not|never) have (the|) time (for|to read), no (time|patience) for, not (into|keen on),
        (dont|do not) care for
    """,
    "not want": "(wouldnt|would not) (be|use|put|sound), rather not, (can|could) do without",
    # Stands after what it rejects.
    "unwanted": """
        (is|are) off limits, (a bit|a little|too|way too|bit) much for me,
        (is|are) (a bit|a little|too|way too|bit) much, (is|are) (out|a no|not on), get on my nerves,
        (cringe|cringey|tacky|silly),
        (annoy|annoys|irritate|irritates|bother|bothers|bug|bugs|distract|distracts) me, annoying, irritating,
        (drive|drives) me (crazy|nuts|mad|up the wall), unnecessary, not (necessary|needed|required|wanted),
        (not|arent|isnt) (welcome|allowed|appropriate|for me|my thing|helpful|ok|okay), banned, forbidden,
        off limits, distracting, overkill, (has|have|needs|need) to go, must go, a no go, inappropriate,
        (doesnt|dont) (work|help|belong), hard to (read|scan|skim|follow), unneeded, pointless, useless,
        childish
    """,
    "too": """
        too, overly, excessively, excessive, needlessly, unnecessarily, over the top, way to, far to, toooo,
        tooo
    """,
    "degree": """
        a (good|great) deal, a fair bit, a whole lot, considerably, significantly, so, very,
        a (bit|little|tad|touch|lot|little bit), bit, quite, rather, really, pretty, kind of, kinda, sort of,
        somewhat, awfully, super, way, far, much, slightly, terribly, extremely, such, many, lots of,
        a lot of, all (these|those|this|that), soo, sooo, incredibly, ridiculously
    """,
    "more": "more, extra, additional, further, plenty of",
    "excess": """
        than (necessary|needed|i need|i wanted|i want|id like|i asked for),
        than it (needs to|should|has to) be
    """,
    "verb converts": "turn, convert, change, switch, transform, break",
    "enough": "enough, sufficiently",
    "lack": """
        lacks, lack, lacking, missing, forgot, where (is|are), wheres, light on, thin on, (short|low) on
    """,
    "over": "over, to, into, for, with",
}

_MOOD = {
    "please": """
        can we agree (that|), please, pls, plz, kindly, (can|could|would|will) (you|u|we),
        (can|could|may) i (have|get), lets, (how|what) about, would you mind, do you mind, why not,
        why dont you, (be|make) sure (to|you|that|), try (to|and),
        (would|itd|d) be (great|nice|better|good|helpful) (if you|if|to|), you (can|may|could), feel free to,
        remember to, dont forget to, (can|could) (it|this|that|these|they) be, if you (could|can),
        do me a favo(u|)r, i need you to, youre to, you are to, would (help|be better|be nicer|be best|do)
    """,
    "want": """
        needed, rather read, hoping for, hoped for, expected, expecting, rather (have|get|see|you), want,
        wanted, need, expect, wish, (id|would|wed) (really|much|) (like|love|prefer|rather|appreciate), wanna,
        (could|can) use, require, (im|i am) (after|looking for)
    """,
    "want taste": """
        (like|love|prefer|appreciate) it (when|if) (you|), prefer, like, love, enjoy, favo(u|)r, appreciate,
        value, (a|big|a big|a huge) fan of, partial to, my preference (is|) (for|),
        (work|works) (best|better|well) for me, (work|works) best, (suit|suits) me,
        (is|are) (my preference|preferred|what i want|what i like|the way to go|my thing|best), preferably
    """,
    "modal": """
        can be, can stay, (is|are) (meant|supposed) to be, should, must, ought to, (need|needs|has|have) to,
        needs, shall, (is|are) to be, could, gotta
    """,
    "verb": """
        gloss over, limit, cap, bullet, open, start, begin, finish, end, err on the side of,
        lean (towards|toward), strive (to|for), remain, keep, make, use, write, give, be, put, add, include,
        send, show, stick (to|with), go (with|for), format, present, reply, respond, answer, talk, speak,
        sound, stay, rewrite, redo, reword, rephrase, turn, try, convert, change, switch, provide, explain,
        tell, say, do, get, leave, let, lay out, structure, break, organi(se|ze), aim for, throw in, sprinkle,
        adopt, maintain, address, treat, deliver, offer, take, set, sign, call, cite, spell, refer, mention,
        bring, opt for, ensure, split, apply, phrase, word, have, go
    """,
    "verb work": """
        now the same, (tldr|tl;dr) (this|these|the), (book|reserve) (a|the|me a|us a) table, summari(se|ze),
        translate, proofread, draft, book, find, create, schedule, check, review, look, search, calculate,
        compute, list, generate, order, update, fix, prepare, analy(se|ze), compare, forward, run, remind,
        help, plan, pull, export, attach, print, share, build, reserve, buy, read, edit, describe
    """,
    "is": """
        is, are, was, were, am, been, isnt, arent, wasnt, werent, has, had, will, wont, does, did, doesnt,
        didnt, got, gets, went, came, took, takes, ran, runs, goes, comes
    """,
    "is seems": """
        sounds, sounded, reads, feels, felt, seems, seemed, looks, looked, (comes|came) (across|off) (as|)
    """,
    "i": "i, im, ive, id, ill, we, weve, wed, i am",
    "you": "you, u, youre, youve, youd",
    "you again": "you (keep|kept|still|always)",
    "they": "he, she, hes, shes, someone, somebody, everyone, everybody, nobody, people, his, her, their",
    "it": "it, this, that, things, everything, there, yours, one, this one, that one, anything",
    "it is": "its, thats, theres, this is, it is, that is",
    "it these": """
        ones, these, them, those, they, theyre, (like|such as) (this|these|that|this one), here,
        (this|that|these|those) (kind|type|sort|kinds|types|sorts) of (thing|things|task|tasks|work|)
    """,
    "asks": """
        what, whats, how, hows, who, whos, where, which, how (long|short|much|many),
        when (is|are|was|did|does), (should|shall|do|did|can|could|must|am) i, (do|did|are|have|were) you,
        (do|does|did) (they|he|she|we), should we, whether, i wonder
    """,
    "why": """
        why, why (do|did|are|would|must) you, why (is|are|was|does), how come, whats with, what is with,
        do you (have|need) to
    """,
    "when": "when, while, whilst, if, during, as long as, in case, once, until",
    "when lasting": "whenever, (every|each|any) time (i|you|we|im|youre|that), anytime",
    "except": "except, unless, apart from, other than, but not (in|for|when)",
    "reports orders": "(tell|ask|remind) (him|her|them|everyone|the|my|our), let (him|her|them) know",
    "reports": """
        (say|mention|explain|state|announce|write|add) (that|) (we|i|all|they|from now on), said, says, wrote,
        writes, told, tells, asked, asks, wants, prefers, likes, hates, insists, insisted, thinks, thought,
        suggested, suggests, recommends, claims, states, stated, according to, mentioned, saying, telling,
        stating, reminding, announcing, explaining, used to, complained, complains, replied, requires,
        demands, advises, asking (him|her|them|everyone|the|my|our|people), imagine, suppose, what if,
        hypothetically
    """,
}

_GLUE = {
    "stop": """
        COMMA, but, because, cause, cuz, since, though, although, however, then, otherwise, so that, plus
    """,
    "and": "and, &",
    "or": "or, nor",
    "the": "the, my, our",
    "your": "your, ur",
    "a": "a, an, some, another",
    "every": """
        all, every, each, any, all (of|) (my|the|your|our), any (of|) (my|the|your|our), upcoming
    """,
    "in": "in, for, on, with, within, across, to, at, (when|if) it comes to, as for, regarding, out of, from",
    "about": "about, on, of, regarding, concerning, that, re, around",
    "filler": """
        ok, okay, oh, hey, hi, hello, well, also, just, actually, yes, yeah, yep, hmm, um, btw, by the way,
        so, fyi, honestly, frankly, anyway, and, now, only, still, again, ugh, sorry, maybe, perhaps,
        seriously, wow, one more thing, in short, long story short, personally, simply, instead, either,
        as well, tbh, imo, lol, definitely, absolutely, really, at all, from, i think, i feel, i guess,
        i find, heads up, quick note, ps, on second thought(s|), (like|as) i said, i (said|told you),
        make (that|this|it) (the|your), ideally
    """,
    "glue": """
        (stop|pause) (to|and), whatsoever, at all costs, a notch, either way, etc, as such, wherever,
        somewhere, (the|me the) gist of, (first|best|worst|last) (time|) ever, ever since, unsure,
        (not|arent) sure, in doubt, uncertain, unclear, ambiguous, thing, mate, dude, man, buddy, me, us, as,
        by, up, out, off, down, back, possible, being, using, keeping, making, writing, giving, see, getting,
        having, way, same, goes for, applies, applies to, before, after, next, for me, to me, read,
        for my (taste|liking), seeing, reading, receive, kept, written, formatted, done, can, would,
        long (time|term|weekend|day|run|haul|ago|way|story), short (term|notice|of|on time), earlier,
        (booking|reserving|get us) (a|the|me a|us a) table, table (for|of contents), at the table,
        (contact|bank|login|payment|account|flight|booking|personal|card) details,
        background (check|colour|color), in the background, (database|sql|pivot|users|orders) (table|tables),
        (mailing|shopping|guest|to do) list
    """,
}

_REACTIONS = {
    "praise": """
        thanks, thank you, thx, ty, cheers, great, perfect, perfectly, excellent, awesome, nice, nicely, good,
        brilliant, lovely, wonderful, fantastic, amazing, superb, spot on, well done, nailed it, works,
        helpful, exactly, better, lgtm, (love|like|loved|liked|appreciate) (it|this|that|how), appreciated,
        cool, neat, (just|exactly) what i (needed|wanted), just right, beautiful, ideal, 👍, 🙏, 🎉, ❤, 👌, 💯
    """,
    "upset": """
        ugh, argh, useless, terrible, awful, horrible, frustrating, frustrated, annoying, annoyed, ridiculous,
        hopeless, pathetic, stupid, rubbish, garbage, wtf, come on, for (gods|goodness|heavens) sake,
        unhelpful, (not|isnt|wasnt|arent) (very|really|) (helpful|helping|good|listening|working|great),
        how many times, not what i (asked|wanted|meant|said), waste of, wasting, give up, disappointing,
        disappointed, sucks, (doesnt|does not|didnt|did not|doesn|dont) (even|) make (any|much|) sense,
        makes no sense, nonsense, 👎, what are you (talking about|saying|on about), off topic,
        (take|takes|took|taking) (too|so|way too) long, (never|dont|do not|didnt) listen,
        (doesnt|does not|didnt) (work|help), worst, are you (kidding|serious)
    """,
    "wrong": """
        spelled, spelt, you (wrote|put|said) NUMBER, wrong, incorrect, inaccurate, untrue, false, mistake,
        mistaken, typo, error, outdated, out of date,
        (not|isnt|arent|wasnt) (quite|) (right|correct|true|accurate), misspelled, misspelt, made up,
        correction, (not|never|isnt|wasnt) (mentioned|supported|stated|found),
        (doesnt|dont|does not|do not) (add up|match),
        (does not|doesnt|did not|didnt) (say|state|mention|exist), no mention, mixed up, (is|are) off,
        i meant
    """,
}

_NOUNS = {
    # What the agent says in any task.
    "draft": """
        answer(s|), reply, replies, response(s|), message(s|), output(s|), text(s|), draft(s|),
        explanation(s|), writing, version(s|), sentence(s|), wording(s|), tone(s|), style(s|), language,
        voice, register, format, form, formatting, layout, length, manner, content, stuff, side, ones,
        result(s|), words, opening(s|), phrasing, conversation(s|)
    """,
    # Kinds of work that a user may name while doing another.
    "task": """
        email(s|), e mail(s|), mail(s|), report(s|), update(s|), summary, summaries, note(s|), minutes,
        memo(s|), tutorial(s|), guide(s|), review(s|), letter(s|), post(s|), tweet(s|), article(s|),
        essay(s|), recap(s|), proposal(s|), contract(s|), plan(s|), itinerary, itineraries, agenda(s|),
        briefing(s|), briefs, doc(s|), document(s|), documentation, presentation(s|), slide(s|),
        newsletter(s|), announcement(s|), recipe(s|), ticket(s|), comment(s|), description(s|), changelog(s|),
        translation(s|), lesson(s|), invoice(s|), digest(s|), walkthrough(s|), write up(s|), writeup(s|),
        postmortem(s|), spec(s|), chat(s|), standup(s|), comparison(s|), analysis, analyses,
        (commit|slack|chat|text) message(s|), pull request(s|), abstract(s|), caption(s|), headlines,
        blurb(s|), bio(s|), docstring(s|), readme(s|), faq(s|), speech, speeches, transcript(s|), outlines,
        handover(s|), handoff(s|), runbook(s|), manuals, invitation(s|), reminders, notifications
    """,
}

# Each line is one setting: its usual name, then other words for it.
SETTINGS = {
    word: line.split()[0]
    for line in (
        "driving drive car wheel road",
        "mobile phone smartphone iphone cell",
        "commuting commute train bus subway",
        "travelling traveling trip abroad",
        "work office working job",
        "desk desktop computer laptop",
        "home",
        "voice aloud speaker",
        "cooking kitchen",
        "gym exercising workout",
        "walking walk",
        "meeting",
        "client customer",
        "executive exec leadership board ceo",
        "manager boss",
        "team colleague coworker teammate",
        "friend",
        "family",
        "investor",
        "student",
        "slack",
        "weekend",
    )
    for word in line.split()
}

GRAMMAR = (_TIME, _TAKING_BACK, _POLARITY, _MOOD, _GLUE, _REACTIONS, _NOUNS)
