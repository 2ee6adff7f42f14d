"""JSON documents and Excel workbooks."""

import json
import zipfile
from functools import partial
from typing import IO, Any

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.files import decoded
from qneuron.io.numbers import as_array
from qneuron.io.readers.text import table_of_rows
from qneuron.io.readers.trees import TreeNode
from qneuron.io.tables import Table, twin_of


def json_tree(file: IO[bytes], header: bool | None) -> TreeNode:
    """Nested lists as arrays, and objects as groups. An object of plain values, or a list of those, is a table."""
    data = file.read()
    limits.require_memory(40 * len(data), "reading it", "Save it as .npy.")
    try:
        document = json.loads(decoded(data), object_pairs_hook=_json_object)
    except json.JSONDecodeError as error:
        raise QneuronError(f"it is cut off, damaged, or not JSON: {error.msg} at line {error.lineno}.") from None
    return _json_node(document, header)


def workbook_tree(file: IO[bytes], header: bool | None) -> TreeNode:
    """A workbook's sheets by name, but for the empty ones."""
    import openpyxl

    unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
    limits.require_at_most(unpacked, limits.TEXT_FILE_BYTES, "bytes unpacked", "Save it as .npy.")
    values, formulas = (openpyxl.load_workbook(file, read_only=True, data_only=only) for only in (True, False))
    filled = [sheet.title for sheet in formulas.worksheets if any(_filled_rows(sheet))]
    return {name: partial(_sheet, values[name], formulas[name], header) for name in filled}


def _json_object(pairs: list[tuple[str, Any]]) -> Any:
    table = dict(pairs)
    if len(table) < len(pairs):
        raise QneuronError("an object in it has a key twice. Give each once.")
    real = next((name for name in table if twin_of(name, list(table))), None) if len(table) == 2 else None
    if real is not None and real.lower() in ("re", "real") and all(type(v) in (int, float) for v in table.values()):
        return complex(table.pop(real), *table.values())
    return table


def _json_node(value: Any, header: bool | None) -> TreeNode:
    if isinstance(value, dict) and value.keys() >= {"columns", "data"}:  # What pandas writes with orient="split".
        names, index = (list(map(str, value.get(key, ()))) for key in ("columns", "index"))
        cells = as_array(value["data"])
        if cells.shape != (len(index) or len(cells), len(names)):
            raise QneuronError(f"its data has shape {cells.shape}, which does not fit its labels. Save it again.")
        return Table(cells, [name.lower() for name in names], index)
    if isinstance(value, dict) and (index := _common_index(list(value.values()))):
        cells = np.array([[_text(column[row]) for column in value.values()] for row in index], object)
        return Table(cells, [name.lower() for name in value], index)
    if isinstance(value, dict) and any(isinstance(item, list | dict) for item in value.values()):
        inner = {name: item for name, item in value.items() if isinstance(item, list | dict) or "\n" in str(item)}
        return {name: partial(_json_node, item, header) for name, item in inner.items()}
    records = [value] if isinstance(value, dict) else value
    if not isinstance(records, list) or not records:
        return value if isinstance(value, str) else np.empty(0)
    if all(isinstance(record, dict) for record in records):
        names = list(dict.fromkeys(name for record in records for name in record))
        if any(isinstance(item, list | dict) for record in records for item in record.values()):
            return {name: partial(_json_node, [record.get(name) for record in records], header) for name in names}
        limits.require_array((len(records), len(names)))
        missing = 0 if all(name.strip("|>⟩").isdigit() for name in names) else ""  # Kets may leave out their zeros.
        cells = np.array([[_text(record.get(name, missing)) for name in names] for record in records], object)
        return Table(cells, [name.lower() for name in names], lines=range(1, len(records) + 1))
    if all(isinstance(item, str) for item in records):
        return Table(np.array(records, object)[:, None], lines=range(1, len(records) + 1))
    array = as_array(records)
    if array.dtype.kind == "U" and array.ndim == 2:
        return table_of_rows({line: list(map(_text, row)) for line, row in enumerate(records, 1)}, header)
    return array


def _common_index(columns: list[Any]) -> list[str]:
    """The rows' labels in {column: {row: number}}, which pandas writes by default. A square one may be transposed."""
    if not all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return []
    plain = all(type(cell) in (int, float) for column in columns for cell in column.values())
    return list(columns[0]) if plain and 1 < len(columns) != len(columns[0]) else []


def _filled_rows(sheet: Any) -> Any:
    sheet.reset_dimensions()  # Some writers state them wrongly.
    rows = enumerate(sheet.iter_rows(values_only=True), 1)
    return ((line, row) for line, row in rows if any(cell is not None for cell in row))


def _sheet(values: Any, formulas: Any, header: bool | None) -> Table:
    rows = dict(_filled_rows(formulas))
    if any(isinstance(cell, str) and cell.startswith("=") for row in rows.values() for cell in row):
        for line, row in _filled_rows(values):  # A formula stands only where no value was saved with it.
            rows[line] = [typed if cell is None else cell for cell, typed in zip(row, rows[line], strict=True)]
    margin = min(next(at for at, cell in enumerate(row) if cell is not None) for row in rows.values())
    return table_of_rows({line: [_text(cell) for cell in row[margin:]] for line, row in rows.items()}, header)


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()
