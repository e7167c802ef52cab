"""The figures of a run as tables, and how they stand against the project's goals."""

from collections import Counter

# The head of each table's first column, by the name that its marker in the pages has.
TABLES = {
    "headline": "",
    "tensorflow": "Seconds",
    "peers": "Seconds on `gpt2`",
    "libtorch": "Seconds on `gpt2`",
    "training": "Saving `gpt2` with",
    "due": "Saving to",
    "memory": "MiB added",
    "incremental": "Rows that change",
    "hub": "Seconds on `openai-community/gpt2`",
    "bucket": "Seconds on `gpt2`",
    "eigen": "Times row-major",
    "other": "Cost",
}


def milliseconds(seconds):
    return f"{1000 * seconds:.{0 if seconds >= 0.01 else 1}f} ms"


class Report:
    def __init__(self):
        # Where the pieces were measured, in words.
        self.machines = set()
        # For the chart: times over tfckpt's, by library and then by measure.
        self.bars = {}
        self._tables = {name: {} for name in TABLES}
        self._goals = []

    def put(self, table, row, cells):
        """`cells` has text by column. Several pieces may fill one row."""
        self._tables[table].setdefault(row, {}).update(cells)

    def cost(self, what, text):
        self.put("other", what, {"Measured": text})

    def bar(self, library, measure, ratio):
        self.bars.setdefault(library, {})[measure] = ratio

    def goal(self, what, found, *, least=None, most=None, excused=False):
        met = (least is None or found >= least) and (most is None or found <= most)
        limits = {"at least": least, "at most": most}
        bounds = [f"{words} {limit:g}" for words, limit in limits.items() if limit is not None]
        verdict = "met" if met else "excused" if excused else "MISSED"
        figure = f"{found:.{2 if found < 100 else 0}f}"
        self._goals.append((verdict, f"{what}: {figure}, for a goal of {' and '.join(bounds)}"))

    def misses(self):
        """As Markdown: how many goals were met, and each one that was not."""
        count = Counter(verdict for verdict, _ in self._goals)
        text = f"Of {count.total()} goals, this run met {count['met']}, "
        text += f"was excused {count['excused']} and missed {count['MISSED']}.\n"
        remarks = {"MISSED": "", "excused": " (excused)"}
        missed = [f"- {goal}{remarks[said]}\n" for said, goal in self._goals if said != "met"]
        return "".join([text, "\n", *missed]) if missed else text

    def table(self, name):
        """As Markdown, or "" if none of its figures was measured."""
        rows = self._tables[name]
        columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
        lines = [[TABLES[name], *columns]]
        lines += [[row, *(cells.get(c, "") for c in columns)] for row, cells in rows.items()]
        head, *body = ("| " + " | ".join(line) + " |\n" for line in lines)
        return "".join([head, "|" + "---|" * len(lines[0]) + "\n", *body]) if rows else ""

    def text(self):
        goals = "".join(f"{verdict:8}{goal}\n" for verdict, goal in self._goals)
        return "\n".join([*filter(None, map(self.table, TABLES)), goals])
