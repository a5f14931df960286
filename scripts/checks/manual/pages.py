"""Reads a page of the manual as the steps that its check takes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token

MARK = re.compile(r"<!-- (?P<name>run|file|not run)(?: `(?P<start>[^`]+)`)?: (?P<text>\S.*) -->\s*")
# A quoted command ends where the shell would take over.
COMMAND = re.compile(r"(?:paac|scripts/run) ([^|<>;&]*)")


@dataclass
class Step:
    # A step of `flags` is a command that is only parsed.
    kind: Literal["sh", "python", "file", "flags"]
    line: int
    text: str
    file: str = ""

    def at_its_line(self) -> str:
        """The text, after as many lines as make errors name those of the page."""
        return "\n" * (self.line - 1) + self.text


@dataclass
class Fault(Exception):
    line: int
    cause: str


def steps(page: str) -> list[Step]:
    found: list[Step] = []
    marks: list[re.Match[str]] = []
    line = 1
    for token in MarkdownIt("commonmark").enable("table").parse(page):
        line = token.map[0] + 1 if token.map else line
        is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
        if token.type in ("fence", "code_block"):
            found += block_steps(token, line, marks)
            marks = []
        elif is_comment and (mark := MARK.fullmatch(token.content.lstrip())):
            if mark["name"] == "run":
                found.append(Step("sh", line, mark["text"]))
            else:
                marks.append(mark)
        elif is_comment:
            raise Fault(line, "the comment is no mark; see docs/extending.md")
        elif marks:
            break
        for span in token.children or []:
            if span.type == "code_inline":
                found += quoted(span.content, line)
    if marks:
        raise Fault(line, f"no block follows {marks[0][0].strip()}")
    for at, step in enumerate(found):
        users = (it for it in found[at:] if it.kind in ("sh", "python") and step.file in it.text)
        if step.kind == "file" and not any(users):
            raise Fault(step.line, f"no later command uses {step.file}")
    return found


def block_steps(block: Token, line: int, marks: list[re.Match[str]]) -> Iterator[Step]:
    language, lines = block.info.strip(), block.content.splitlines()
    files = [mark["text"] for mark in marks if mark["name"] == "file"]
    skipped = tuple(mark["start"] or "" for mark in marks if mark["name"] == "not run")
    for start in filter(None, skipped):
        if not any(text.startswith(start) for text in lines):
            raise Fault(line, f"no line of the block starts with `{start}`")
    for at, text in enumerate(lines):
        if text.startswith(skipped):
            lines[at] = ""
            yield from quoted(text.removesuffix("\\"), line + 1 + at)
    text = "\n".join(lines) + "\n"
    if files:
        yield Step("file", line + 1, text, files[0])
    elif language == "sh":
        yield Step("sh", line + 1, text)
    elif language == "python":
        yield Step("python", line + 1, text)
    elif language != "text" and "" not in skipped:
        raise Fault(line, "the block is not sh, python or text, and has no mark")


def quoted(text: str, line: int) -> Iterator[Step]:
    if command := COMMAND.match(text):
        yield Step("flags", line, f"paac {command[1]}")
