"""Creates the files and state that the documentation's examples require."""

import csv
import gzip
import json
import random
import shutil
import zipfile

import openpyxl
from command_line import ROOT
from examples import shop

SHOP = "fedmine up stage --dataset shop north=north-till.csv south=south-till.csv"
SHOP += " --basket-column InvoiceNo --item-column StockCode --time-column Day"
CLICKS = "fedmine append --dataset clicks --site north monday.dat"

# Setup commands by page, which run after SHOP and before the page's examples.
PRELUDES = {
    "access-control.md": "cd stage/north",
    "dataset-statistics.md": r"""
        printf 'id,item\n1,bread\n1,tea\n2,tea\n2,jam\n3,bread\n,jam\n' >north.csv
        printf 'id,item\n1,bread\n2,bread\n2,jam\n2,TEA\n' >south.csv""",
    "graphs.md": "fedmine up stage --dataset molecules north=deals.tlf",
    "knowledge-base.md": """fedmine rules --dataset shop --min-support 2% --save shop/rules
        fedmine knowledge store takings.csv shop/takings""",
    "plugins.md": f"""cp "{ROOT}/examples/plugin/hypercliques.c" north.xml south.csv stage/north
        export CPATH="{ROOT}/common/include"; cd stage/north""",
    "summaries.md": CLICKS,
    "continuous-queries.md": CLICKS,
}


def write_csv(path, header, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


def write_shops(directory):
    shop.main(directory)
    shutil.copy(directory / "station.xml", directory / "north.xml")
    shutil.copy(directory / "suburb.csv", directory / "south.csv")
    rng = random.Random(1)
    for name in ("north", "west"):
        rows = shop.till_lines(shop.invent(rng, 500, {}))
        write_csv(directory / f"{name}.csv", "receipt,product", rows)
    for name in ("north-till", "south-till", "sales", "april"):
        rows = [
            (number, product, 1, ["France", "Spain"][number % 2], f"2024-0{2 + number % 3}-15")
            for number, product in shop.till_lines(shop.invent(rng, 500, {}))
        ]
        write_csv(directory / f"{name}.csv", "InvoiceNo,StockCode,Quantity,Country,Day", rows)
    shop.write_xml(directory / "march.xml", shop.invent(rng, 100, {}))
    (directory / "march.xml.gz").write_bytes(gzip.compress((directory / "march.xml").read_bytes()))
    write_csv(directory / "takings.csv", "month,euros", [("March", 1200), ("April", 1350)])


def write_other_formats(directory):
    baskets = ["bread butter", "bread butter jam", "milk"] * 500
    for site in ("north", "south", "west"):
        (directory / f"{site}.dat").write_text("".join(f"{basket}\n" for basket in baskets))
    orders = [{"lines": [{"sku": sku, "quantity": 1} for sku in b.split()]} for b in baskets]
    (directory / "orders.jsonl").write_text("".join(f"{json.dumps(order)}\n" for order in orders))
    workbook = openpyxl.Workbook()
    workbook.active.title = "March"
    for row in [("receipt", "product"), *shop.till_lines(shop.invent(random.Random(1), 100, {}))]:
        workbook.active.append(row)
    workbook.save(directory / "sales.xlsx")
    with zipfile.ZipFile(directory / "exports.zip", "w") as archive:
        archive.write(directory / "sales.xlsx", "2024/sales.xlsx")


def write_streams(directory):
    visits = ["home", "home search", "cart pay", "exit"]
    (directory / "monday.dat").write_text("\n".join(visits * 500) + "\n")
    (directory / "tuesday.dat").write_text("\n".join([*visits, "cart help"] * 400) + "\n")
    readings = [("hall", f"2024-03-01T08:{minute:02}:00Z", 19 + minute % 3) for minute in range(60)]
    write_csv(directory / "heat.csv", "room,at,degrees", readings)


def write_graphs(directory):
    deals = [("lost", "Alice")] * 18 + [("lost", "Bob")] * 2
    deals += [("won", "Alice")] * 4 + [("won", "Bob")] * 36
    graph = "t # {}\nv 0 Quotation\nv 1 {}\nv 2 Order\ne 0 1 sentBy\ne 2 0 basedOn\n"
    graphs = (graph.format(number, clerk) for number, (_, clerk) in enumerate(deals))
    (directory / "deals.tlf").write_text("".join(graphs))
    (directory / "deals.labels").write_text("".join(f"{outcome}\n" for outcome, _ in deals))
    for site in ("north", "south"):
        edges = [(number, 1, 2, "sentBy") for number in range(10)]
        write_csv(directory / f"{site}-edges.csv", "graph,source,target,label", edges)


def write_all(directory):
    write_shops(directory)
    write_other_formats(directory)
    write_streams(directory)
    write_graphs(directory)
