# /// script
# requires-python = ">=3.11"
# dependencies = ["openpyxl==3.1.5", "python-docx==1.2.0"]
# ///
# mypy: disable-error-code="import-not-found, import-untyped"
"""Write the workbooks and documents: `uv run --script office.py CONTENT FOLDER`.

It runs in an environment of its own, since nothing else in the project needs these packages.
"""

import sys
import tomllib
from pathlib import Path
from typing import Any

import docx
import openpyxl


def write_workbook(path: Path, sheets: dict[str, list[list[Any]]]) -> None:
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
    workbook.save(path)


def write_document(path: Path, blocks: list[Any]) -> None:
    """A block is a heading ("# ..."), a paragraph, a table's rows or a paragraph with a comment."""
    document = docx.Document()
    for block in blocks:
        if isinstance(block, list):
            table = document.add_table(len(block), len(block[0]), style="Table Grid")
            for row, texts in zip(table.rows, block, strict=True):
                for cell, text in zip(row.cells, texts, strict=True):
                    cell.text = text
        elif isinstance(block, dict):
            runs = document.add_paragraph(block["text"]).runs
            document.add_comment(runs, block["comment"], author=block["by"])
        elif block.startswith("#"):
            marks, text = block.split(" ", 1)
            document.add_heading(text, len(marks))
        else:
            document.add_paragraph(block)
    document.save(str(path))


if __name__ == "__main__":
    for name, content in tomllib.loads(Path(sys.argv[1]).read_text("utf-8")).items():
        target = Path(sys.argv[2]) / name
        target.parent.mkdir(parents=True, exist_ok=True)
        (write_workbook if target.suffix == ".xlsx" else write_document)(target, content)
