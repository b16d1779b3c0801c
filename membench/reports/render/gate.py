"""Writes a gate's result as tables, as a comment for a pull request, and as JUnit XML."""

import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree import ElementTree

from membench.reports.compare.gate import ChangedQuestion, GateResult
from membench.reports.folders import FolderHider
from membench.reports.names import shortened
from membench.reports.render import sections
from membench.reports.render.markdown import escape, table_blocks
from membench.reports.render.sections import Table
from membench.reports.wording import category_name, percent
from membench.scoring.metrics import metric

_LONGEST_TEXT = 140
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def tables(result: GateResult) -> Iterator[Table]:
    """Yield for each system the changes by category, then the regressed and the fixed questions."""
    sides = [result.base, result.new]
    for system in result.systems:
        rows = [
            [
                category_name(name),
                f"{questions:,}",
                percent(before),
                percent(after),
                f"{100 * (after - before):+.1f}",
            ]
            for name, questions, before, after in system.changes
        ]
        if rows:
            title = f"{system.name}: {metric(result.metric).title}"
            yield Table(title, ["Category", "Questions", *sides, "Change (points)"], rows)
        for word, count, listed, heading in (
            ("regressed", system.regressed, system.most_regressed, "Cause"),
            ("fixed", system.fixed, system.most_fixed, "Earlier cause"),
        ):
            if count:
                part = f", the first {len(listed)}" * (count > len(listed))
                title = f"{system.name}: {count:,} {word}{part}"
                yield Table(title, ["Id", "Question", *sides, heading], list(map(_question_row, listed)))


def _question_row(question: ChangedQuestion) -> list[str]:
    name, text, cause = (shortened(t, _LONGEST_TEXT) for t in (question.id, question.text, question.cause))
    return [name, text, percent(question.before), percent(question.after), cause]


def stamp(result: GateResult) -> str:
    return f"Data: {result.candidate.disclosure.dataset.name}. {sections.stamp(result.candidate)}"


def _shareable(result: GateResult) -> GateResult:
    """Take this machine's folders out of the names of the runs and systems."""
    hide = FolderHider()
    names = hide.names([system.name for system in result.systems])
    systems = [replace(system, name=names[system.name]) for system in result.systems]
    return replace(
        result, base=hide(result.base), new=hide(result.new), systems=systems, notes=hide(result.notes)
    )


def markdown(result: GateResult) -> str:
    result = _shareable(result)
    blocks = [
        f"## {escape(f'membench gate. {result.headline}')}",
        "\n".join(f"- {escape(text)}" for text in (*result.reasons, *result.notes)),
        *(block for table in tables(result) for block in table_blocks(table, level=3)),
        escape(stamp(result)),
    ]
    return "\n\n".join(blocks) + "\n"


def junit(result: GateResult) -> str:
    """Write a test case for each check. An inconclusive one fails, or is skipped where that is allowed."""
    result = _shareable(result)
    suite = ElementTree.Element("testsuite", name=_xml(f"membench gate: {result.new} against {result.base}"))
    for system in result.systems:
        for check in system.checks:
            case = ElementTree.SubElement(suite, "testcase", classname=_xml(system.name), name=check.name)
            if not result.rules.accepts(check):
                failure = ElementTree.SubElement(
                    case, "failure", type=check.verdict, message=_xml(check.reason)
                )
                questions = system.most_regressed if check.name == "score" else []
                failure.text = _xml("\n".join(" | ".join(_question_row(each)) for each in questions))
            elif check.verdict != "pass":
                ElementTree.SubElement(case, "skipped", message=_xml(check.reason))
            ElementTree.SubElement(case, "system-out").text = _xml(check.reason)
    ElementTree.SubElement(suite, "system-out").text = _xml(f"{result}\n{stamp(result)}")
    for total, tag in (
        ("tests", "testcase"),
        ("failures", "failure"),
        ("skipped", "skipped"),
        ("errors", "error"),
    ):
        suite.set(total, str(len(suite.findall(f".//{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _xml(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
