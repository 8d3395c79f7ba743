"""Builds zip archives and xlsx workbooks in memory."""

import io
import zipfile

RELATIONSHIP_TYPES = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def build_zip(members, compression=zipfile.ZIP_DEFLATED):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", compression) as archive:
        for path, content in members.items():
            archive.writestr(path, content)
    return output.getvalue()


def format_relationships(targets):
    elements = (
        f'<Relationship Id="r{index}" Type="{RELATIONSHIP_TYPES}/{kind}" Target="{target}"/>'
        for index, (kind, target) in enumerate(targets)
    )
    return f"<Relationships>{''.join(elements)}</Relationships>"


def build_workbook(sheet_xml, shared_strings_xml=""):
    """Returns a workbook whose only worksheet element has the content `sheet_xml`."""
    return build_zip(
        {
            "[Content_Types].xml": "<Types/>",
            "_rels/.rels": format_relationships([("officeDocument", "xl/workbook.xml")]),
            "xl/_rels/workbook.xml.rels": format_relationships(
                [("worksheet", "/xl/cells.xml"), ("sharedStrings", "strings.xml")]
            ),
            "xl/workbook.xml": '<workbook><sheet name="Sales" id="r0"/></workbook>',
            "xl/cells.xml": f"<worksheet>{sheet_xml}</worksheet>",
            "xl/strings.xml": f"<sst>{shared_strings_xml}</sst>",
        }
    )
