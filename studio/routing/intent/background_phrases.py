"""What people say to any assistant, whatever its skills.

These model-written phrases give a workspace of two skills something to compare a message with, so that it
can abstain, and tell a reply ("yes please", "on Friday") from an ending or a new subject. They are training
data and are never matched as words: the multilingual encoder places "ja, gerne" beside "yes please".
"""

_USER = {
    "agree": """
        yes | yes please | yeah, go ahead | sure | ok | okay, do it | yep | please do | that's right | correct
        sounds good | that works for me | perfect | yes, I would like that | yes, that would be great
        absolutely | fine by me | yes, please do that for me | I'll take it | exactly | that one is good
        yes I do | of course | alright then | great, let's do that
    """,
    "decline": """
        no | nope | not yet | not right now | no, that's wrong | not that one | I don't think so | not really
        no, I don't want that | maybe later | no, not at the moment | certainly not | no, make it something else
    """,
    "thank": """
        thanks | thank you | thank you so much | great, thanks | thanks for your help | much appreciated
        cheers | ok, thank you | that's very helpful | lovely, thanks a lot | thanks for all of that
    """,
    "close": """
        bye | goodbye | thanks, bye | that's all | that's all, thanks | no, that's everything | nothing else
        no thanks, that will be all | I'm all set | we're done here | never mind | forget it | see you later
        no, I'm good, thanks | that's all I needed, thank you | have a nice day | no, you've been a great help
        good night | that's it for now | stop | no, that's it | nothing more, thanks
    """,
    "greet": """
        hi | hello | hey there | good morning | good evening | hi, how are you? | is anyone there?
        hello, I have a question | can you help me? | who are you? | what can you do?
    """,
    "detail": """
        tomorrow | this evening | on Friday | next Tuesday morning | at 7 pm | around half past ten | 9:15 am
        the 12th of May | from Monday to Thursday | 3 to 8 October | for two weeks | in three days | last night
        since this morning | about an hour ago | two | 4 | just one | only me | there are five of us
        three people | me and my partner | two adults and a child | it's for my mother | 50 dollars
        my name is Sam Carter | it's under Patel | the number is 48213 | sam@example.com | in Chicago
        near the centre of London | the first one | the second option | the cheaper one | the big one | both
        either is fine | I don't mind | I don't know | I'm not sure | let me think | wait a moment | hmm
        completely | a little | it's getting worse | still the same | I already tried that | it happened again
        it's urgent | as soon as possible | why? | how long will that take? | how much is it? | where is it?
        when will that be? | what's their phone number? | what is the address? | tell me more | what else is there?
        are there any other options? | can you try another one? | what do you mean? | are you sure? | and then?
        can you make it shorter? | try again | what about the other one? | actually, make it Saturday instead
        I'd like it on the 3rd at noon | we'll be there on Sunday | I need it for four days | upstairs
    """,
    "other": """
        what is the capital of Peru? | who won the match last night? | tell me a joke | write a poem about autumn
        how far away is the moon? | what's 17 times 23? | who was the first Roman emperor? | explain how vaccines work
        how do I sort a list in Python? | which stocks should I buy? | how do you make pancakes?
        translate this into German | what's the meaning of life? | who is going to win the election?
        why is the sky blue? | how many legs does a spider have? | I love old films | my cat is asleep
        how do I learn the guitar? | when did the war end? | what are the rules of chess? | I'm feeling bored
        give me some advice about my career | how do I grow tomatoes? | what's in the news today?
        who wrote that novel? | what is the tallest mountain in the world? | is coffee bad for you?
        help me with my physics homework | do you believe in aliens? | asdf qwerty
        draw a dragon | sing me a song | invent a riddle | give me a fun fact | spell necessary | 144 / 12
        define entropy | how hot is it in Cairo? | summarise Hamlet | let's talk about something different
        I have an unrelated question | how do you say cat in Italian? | come up with a name for my band
    """,
}
_ASSISTANT = {
    "offer": """
        Would you like me to do that for you? | Shall I go ahead and arrange it? | Do you want me to book it?
        Should I send someone? | Would you like to order one? | Do you want to buy it now? | Can I set that up for you?
        Want me to look into it? | Shall I suggest some? | Would you like to make a reservation? | How about a replacement?
        Do you need me to find one? | Are you interested in signing up? | May I pass this on to the team?
    """,
    "wrap_up": """
        Is there anything else I can help with? | Anything else? | Do you need anything more? | Will that be all?
        Can I help you further? | What else can I do for you? | Any other questions? | Do you need more help today?
    """,
    "confirm": """
        Is that correct? | Have I got that right? | Can you confirm these details? | Is it still happening?
        Did you try restarting it? | Is the light on? | Are you at home now? | Have you paid already? | Was it damaged?
        Is there a smell? | Does that work for you? | How about this one? | Do you have the receipt?
    """,
    "ask": """
        Which one do you mean? | What date would you like? | When did it start? | Where are you? | For how many people?
        What is your order number? | Why is that? | What happened? | What time suits you? | Could you tell me your name?
        How much would you like to spend? | Which city? | Do you prefer the small or the large one? | What kind do you want?
    """,
}


def _phrases(table: dict[str, str]) -> dict[str, tuple[str, ...]]:
    return {
        act: tuple(map(str.strip, text.strip().replace("\n", "|").split("|"))) for act, text in table.items()
    }


USER_ACTS, ASSISTANT_ACTS = _phrases(_USER), _phrases(_ASSISTANT)
BACKGROUND = tuple(phrase for phrases in USER_ACTS.values() for phrase in phrases)
