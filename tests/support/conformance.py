"""The one suite that every adapter passes: the doctor's probes, and those too costly for a preflight."""

from contextlib import closing

from membench.audit.probe_history import PARROT, planted_history, probe_history
from membench.audit.probes import NotApplicable, ProbeFailed, Probes
from membench.model_config import ModelConfig
from membench.models.gateway import Gateway
from membench.settings import load_settings
from membench.spec import SystemSpec
from tests.support.adapters import session, system_of

FACT, QUESTION = PARROT.name, PARROT.question
AWKWARD = [
    "Marisol: --help",
    "Tobias: ",
    "Marisol: {query} {0} %s $(echo hi) `id` \"double\" 'single' \\ <b>bold</b>\r\nsecond\tline",
    "Zoë O'Neil: 我喜欢喝茶 🍵 Привет مرحبا",
    "Tobias: " + "The long walk went on and on. " * 200,
    "Marisol: My kayak is called Wavecrest.",
]


def mentions(hits, word):
    return [hit for hit in hits if word.lower() in hit.text.lower()]


class Conformance(Probes):
    def names_its_sources(self):
        """Provenance may be absent, but never invented, and never that of another turn."""
        history = planted_history(FACT)
        known = {one["id"] for one in history} | {turn["id"] for one in history for turn in one["turns"]}
        hits = self.main.recall(QUESTION)
        for hit in hits:
            if not set(hit.source_ids) <= known:
                raise ProbeFailed(f"A hit names ids that it was never given: {hit.source_ids!r}.")
        sources = {source for hit in mentions(hits, FACT) for source in hit.source_ids}
        if sources and not sources & {history[0]["id"], history[0]["turns"][0]["id"]}:
            raise ProbeFailed(f"The fact is credited to {sorted(sources)}, which did not state it.")

    def forgets_questions(self):
        self.main.recall("My locker password is Zanzibar. What is in the garden?")
        if mentions(self.main.recall("What is my locker password?"), "Zanzibar"):
            raise ProbeFailed("An earlier question reached a later one.")

    def loads_again(self):
        self.main.load([session(3, "2021-08-09T10:00:00", "Tobias: I bought a violin made by Ferrante.")])
        self._expect("Who made the violin that Tobias bought?", "Ferrante", "A second load was lost.")
        self._expect(QUESTION, FACT, "A second load erased the first.")

    def takes_awkward_text(self):
        self.main.load([])
        self.main.load([session(4, None, *AWKWARD), session(5, None)])
        for question in ("--version", 'the "AND" OR (NOT* {k} ?', "茶 🍵"):
            self.main.recall(question)
        self._expect("What is Marisol's kayak called?", "Wavecrest", "A turn beside awkward text was lost.")

    def reopens(self):
        if self.system.traits.reopenable:
            # A sliding window has dropped the first fact by this point, but holds the last.
            held = mentions(self.main.recall(QUESTION), FACT)
            question, word = (QUESTION, FACT) if held else ("What is Marisol's kayak called?", "Wavecrest")
            self.main.open(reopened=True)
            self._expect(question, word, "The reopened namespace has lost the fact.")

    def _expect(self, question, word, complaint):
        self._require_fact()
        if not mentions(self.main.recall(question), word):
            raise ProbeFailed(complaint)


CHECKS = (
    *("reachable", "finds_fact", "keeps_dates", "keeps_speakers", "isolates", "honours_k"),
    *("names_its_sources", "forgets_questions", "loads_again", "takes_awkward_text", "reopens", "cleanup"),
)


def assert_conforms(spec_text, *, model=None, patience_s=2.0):
    """Raise ProbeFailed at the first fault; return the adapter's warnings. `model` is the run's reader."""
    settings, system = load_settings(), system_of(spec_text)
    before = set(settings.home.glob("workspaces/*"))
    with Gateway(settings, ModelConfig(default_model=model)) as gateway:
        models = gateway.client(system.default_name, cached=False)
        with closing(
            Conformance(
                SystemSpec.parse(spec_text), system, settings, models, patience_s, probe_history(None)
            )
        ) as suite:
            for check in CHECKS:
                try:
                    getattr(suite, check)()
                except NotApplicable:
                    continue
    assert set(settings.home.glob("workspaces/*")) == before, "A workspace was left behind."
    return list(dict.fromkeys(suite.warnings))
