"""Workbooks as sources."""

import datetime
import io

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from packed_files import build_workbook, build_zip
from source_checks import mine_counts

SALES = [["order", "item"], [1, "tea"], [1, "jam"], [2, "tea"]]
EXPECTED = {"tea": 2, "jam": 1, "jam tea": 1}


def create_workbook(**rows_by_sheet):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return workbook


def mine_workbook(workbook, *options, fails=False):
    output = io.BytesIO()
    workbook.save(output)
    return mine_counts("-", *options, input=output.getvalue(), fails=fails)


def test_empty_and_hidden_sheets_are_not_candidates():
    workbook = create_workbook(Empty=[], Sales=SALES, Lookup=[["order", "item"], [1, "rye"]])
    message = mine_workbook(workbook, fails=True)
    assert "--sheet 'Sales'" in message and "--sheet 'Lookup'" in message and "Empty" not in message
    assert mine_workbook(workbook, "--sheet=sales") == EXPECTED
    assert mine_workbook(workbook, "--sheet=3") == {"rye": 1}
    assert 'no sheet "Costs"' in mine_workbook(workbook, "--sheet=Costs", fails=True)
    workbook["Lookup"].sheet_state = "hidden"
    assert mine_workbook(workbook, "--encoding=latin1") == EXPECTED
    assert mine_workbook(workbook, "--sheet=Lookup") == {"rye": 1}


def test_title_sparse_cells_and_merged_ids():
    rows = [[None, "Sales in March"], [], [None, "order", "item", "note"]]
    rows += [[None, "A1", "tea", "gift"], [None, None, "jam"], [], [None, "A2", "tea"]]
    workbook = create_workbook(Sales=rows)
    workbook["Sales"].merge_cells("B1:D2")
    workbook["Sales"].merge_cells("B4:B5")
    assert mine_workbook(workbook) == EXPECTED


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_values_have_canonical_text(epoch):
    cases = [
        (5.0, "0.00", "5"),
        (2.55, '#,##0.00 "days"', "2.55"),
        (7, "000", "007"),
        (8, "General", "8"),
        (9, "[Red]0_);\\d", "9"),
        (True, "General", "true"),
        (datetime.date(2024, 3, 1), "mm-dd-yy", "2024-03-01"),
        (datetime.datetime(2024, 2, 29, 8, 26), "[$-409]d/m/yy\\ h:mm", "2024-02-29 08:26:00"),
        (datetime.time(8, 30), "h:mm", "08:30:00"),
        (datetime.timedelta(hours=30), "[h]:mm", "30:00:00"),
    ]
    workbook = create_workbook(Sales=[SALES[0], *([n, case[0]] for n, case in enumerate(cases))])
    workbook.epoch = epoch
    for row, (_, number_format, _) in enumerate(cases, 2):
        workbook["Sales"].cell(row, 2).number_format = number_format
    assert mine_workbook(workbook) == {text: 1 for _, _, text in cases}


def test_dates_are_compared_as_dates():
    days = [datetime.date(2024, 1, 2), datetime.date(2024, 2, 1)]
    workbook = create_workbook(
        Sales=[["order", "item", "day"], [1, "tea", days[0]], [2, "jam", days[1]]]
    )
    assert mine_workbook(workbook, "--where=day>=2024-01-15") == {"jam": 1}


def test_rich_text_inline_strings_cached_formulas_and_errors():
    cells = [
        '<c t="s"><v>2</v></c>',
        '<c t="inlineStr"><is><r><t>te</t></r>\n<r><t>a</t></r></is></c>',
        '<c t="str"><f>LOWER(Z1)</f><v>tea</v></c>',
        "<c><f>2+3</f><v>5.0</v></c>",
        '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>',
        '<c t="s"><v>3</v></c>',
    ]
    rows = "".join(f"<row><c><v>{n}</v></c>{cell}</row>" for n, cell in enumerate(cells))
    header = '<row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'
    strings = (
        "<si><t>order</t></si><si><t>item</t></si>"
        "<si><r><t>t</t></r><r><t>ea</t></r><rPh><t>ティー</t></rPh></si>"
        "<si><t>_x010D_aj_x005F_x0041_</t></si>"
    )
    content = build_workbook(f"<sheetData>{header}{rows}</sheetData>", strings)
    assert mine_counts("-", input=content) == {"tea": 3, "5": 1, "čaj_x0041_": 1}


def test_values_that_a_spreadsheet_has_lost_are_rejected():
    workbook = create_workbook(Sales=[*SALES, [3, "=B2"]])
    assert "row 5: the formula in column 2" in mine_workbook(workbook, fails=True)
    workbook = create_workbook(Sales=[[*SALES[0], "cost"], *SALES[1:3], [2, "tea", "=A2"]])
    assert mine_workbook(workbook) == EXPECTED
    workbook = create_workbook(Sales=[*SALES, [1.23456789012346e18, "tea"]])
    assert "row 5" in mine_workbook(workbook, fails=True)


@pytest.mark.parametrize(
    "content, expected_message",
    [
        (build_workbook("<a>" * 200), "100 levels"),
        (build_workbook('<sheetData><row><c r="XFE1"/></row></sheetData>'), "cell reference"),
        (build_workbook('<sheetData><row><c t="s"><v>0</v></c></row></sheetData>'), "shared str"),
        (build_workbook("<sheetData><row><c><v>1</v></c></row><row>"), "end tag"),
        (build_zip({"mimetype": "", "content.xml": ""}), "OpenDocument"),
        (b"\xd0\xcf\x11\xe0", "save it as xlsx"),
    ],
)
def test_invalid_workbook_is_rejected(content, expected_message):
    assert expected_message in mine_counts("-", input=content, fails=True)
