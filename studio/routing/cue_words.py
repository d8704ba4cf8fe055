"""The few function words that routing looks for, in some thirty languages.

A sentence encoder barely sees a conjunction or a negation, so these cannot be learned from its vectors.
"""

import re

from studio.text import fold

_AND = """
    and | also | then | plus | but | as well as | by the way
    und | aber | außerdem | dann | sowie | übrigens | maar | daarna | bovendien | og | och | samt | sedan | mutta | sekä
    et | mais | puis | ensuite | y | pero | luego | además | también | e | ed | poi | inoltre | depois | também | și | apoi
    oraz | ale | potem | także | pak | potom | zatim | és | aztán | ir | bet | ve | ama | sonra | ayrıca | dan | lalu | và
    и | но | затем | потом | также | і | та | але | және | και | αλλά | و | ثم | لكن | وأيضا | और | लेकिन | फिर | 그리고
"""
_AND_UNSPACED = (
    "然后|然後|并且|並且|而且|还有|還有|另外|以及|顺便|順便|但是|同时|そして|それから|それと|และ|แล้วก็"
)
_REFUSE = """
    (?:don['’]?t|do not|no need|rather not|never|no longer|(?:^|(?<=[,;.] )|(?<=['’]m )|(?<=am )|(?<=['’]re ))not)
        (?: (?:want|wish|need|looking|asking|trying|like|to|for|about|an?|any|the|my))*
    (?:will|wollen|möchte|möchten|brauche|brauchen|bitte)(?: \\w+){0,2} (?:nicht|kein\\w*) | (?:wil|hoef)\\w* (?:niet|geen)
    (?:veux|voulons|souhaite) pas(?: d[e'’])? | pas besoin d[e'’] | no (?:quiero|queremos|necesito)(?: una?| el| la)?
    não (?:quero|preciso)(?: de| uma?)? | non (?:voglio|mi serve)(?: una?)? | nie (?:chcę|potrzebuję)
    не (?:хочу|надо|нужн\\w+) | لا أريد | 不要 | 不想 | 不用 | 不需要
"""
_NOT_FOR = """
    (?:(?:it|this(?: skill)?) )?(?:(?:do|does|should|must|is) not|don['’]t|never|not)
        (?: (?:to )?be)?(?: intended| meant| suitable)?
        (?: (?:use|used|trigger|invoke|apply)(?: (?:it|this skill|this))?(?: (?:for|when|if|on|with|to))?| for| when)
    (?:nicht|niet) (?:verwenden |gebruiken )?(?:für|bei|voor) | (?:ne pas utiliser|pas) pour | non (?:usare )?per
    (?:no|não) (?:us[aeo]r? |utili[cz][ae]r? |es |é )?para | не (?:использ\\w+ )?для | 不[要适]?用[于於]
"""


def _any_of(table: str) -> str:
    """A table's entries are parted by ` | ` and by line ends. A line that is indented further goes on."""
    return "|".join(re.split(r" \| |\n +", table.replace("\n        ", "").strip()))


JOINING = re.compile(
    rf"(?<![\w'’-])(?:{_any_of(_AND)})(?![\w'’-])|(?=[^\x00-\xff])(?:{_AND_UNSPACED})", re.IGNORECASE
)
"""A word that may stand between two requests."""
MAYBE_JOINING = re.compile(r"(?<=\s)(?:(?:en|i|ja)\s|و(?=\w{3}))|[和并並再]")
"""The same, but more often something else, in its own language or in another."""
REFUSAL = re.compile(rf"(?:{fold(_any_of(_REFUSE))}) ?$", re.IGNORECASE)
"""The end of a folded text whose next words name what the writer does not want."""
EXCLUSION = re.compile(rf"(?:^|[,;:(，；—–-]|\bbut\b)[\s*]*(?:{_any_of(_NOT_FOR)})(?![a-z])", re.IGNORECASE)
"""The words with which a description begins to say what its skill is not for."""
