import openpyxl
import pytest


@pytest.fixture
def saved(tmp_path):
    """Saves a text as a file."""

    def save(text, encoding="utf-8"):
        path = tmp_path / "records.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Saves rows, by the name of their sheet, as a workbook."""

    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        path = tmp_path / "records.xlsx"
        book.save(path)
        return path

    return save
