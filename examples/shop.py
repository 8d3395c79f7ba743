"""Generates a month of synthetic receipts for three grocery shops, as XML, CSV and SQLite.

Usage: shop.py DIRECTORY

Each receipt samples trip types, and includes each of their products with a fixed probability. The
shops differ in the weights of the trip types. Each shop also has the dated purchases of its
loyalty cards, some of which follow an earlier purchase, and the order lines of March and April with
quantities and prices. The output is deterministic for a given SEED.
"""

import contextlib
import csv
import random
import sqlite3
import sys
from pathlib import Path
from xml.sax.saxutils import escape

SEED = 7
Receipts = list[list[str]]

TRIP_TYPES = {
    "pasta night": {"spaghetti": 0.9, "tomato sauce": 0.85, "parmesan": 0.5, "red wine": 0.3},
    "breakfast": {"cereal": 0.7, "milk": 0.9, "bananas": 0.4, "orange juice": 0.35},
    "toast": {"bread": 0.92, "butter": 0.6, "jam": 0.4},
    "baking": {"flour": 0.85, "sugar": 0.7, "eggs": 0.85, "butter": 0.6},
    "barbecue": {"burgers": 0.8, "burger buns": 0.85, "charcoal": 0.4, "beer": 0.55},
    "film night": {"tortilla chips": 0.88, "salsa": 0.65, "beer": 0.4, "ice cream": 0.3},
    "baby": {"nappies": 0.85, "baby wipes": 0.7, "bananas": 0.2},
    "drinks": {"gin": 0.6, "tonic water": 0.9, "lemons": 0.5},
    "fish supper": {"salmon": 0.85, "lemons": 0.6, "potatoes": 0.5, "white wine": 0.35},
    "coffee break": {"coffee": 0.9, "croissants": 0.5, "milk": 0.3},
}
IMPULSE_PROBABILITIES = {
    "milk": 0.12,
    "bread": 0.1,
    "apples": 0.1,
    "chocolate": 0.08,
    "newspaper": 0.06,
}
NOISE_PROBABILITY = 0.006

# A card holder who buys a key returns for its value with FOLLOW_UP_PROBABILITY within a week.
FOLLOW_UP_PURCHASES = {"coffee machine": "coffee capsules", "barbecue grill": "charcoal"}
FIRST_PURCHASE_PROBABILITY = 0.12
FOLLOW_UP_PROBABILITY = 0.75

PRICES_BY_PRODUCT = {"gin": "21.00", "red wine": "8.50", "white wine": "7.50", "salmon": "9.20"}
DEFAULT_PRICE = "1.95"
# The trip weights of the order lines, by month number and by shop.
TRIP_WEIGHTS_BY_MONTH = {3: {"barbecue": 0.3}, 4: {"barbecue": 1.5}}
TRIP_WEIGHTS_BY_SHOP: dict[str, dict[str, float]] = {
    "station": {"coffee break": 5},
    "suburb": {},
    "harbour": {"fish supper": 4},
}
ORDERS_PER_DAY = 20

DEPARTMENTS = {
    "fresh": {
        "dairy": ["milk", "butter", "eggs", "parmesan", "ice cream"],
        "bakery": ["bread", "burger buns", "croissants"],
        "fruit and vegetables": ["apples", "bananas", "lemons", "potatoes"],
        "meat and fish": ["burgers", "salmon"],
    },
    "cupboard": {
        "cooking": ["spaghetti", "tomato sauce", "flour", "sugar"],
        "breakfast": ["cereal", "jam", "coffee"],
        "snacks": ["tortilla chips", "salsa", "chocolate"],
    },
    "drinks": {
        "alcohol": ["beer", "red wine", "white wine", "gin"],
        "soft drinks": ["orange juice", "tonic water"],
    },
    "household": {"baby": ["nappies", "baby wipes"], "sundries": ["charcoal", "newspaper"]},
}
CATALOG = [
    (product, aisle, department)
    for department, aisles in DEPARTMENTS.items()
    for aisle, products in aisles.items()
    for product in products
]


def invent(rng: random.Random, n_receipts: int, trip_weights: dict[str, float]) -> Receipts:
    weights = [trip_weights.get(trip_type, 1) for trip_type in TRIP_TYPES]
    noise = {product: NOISE_PROBABILITY for product, _, _ in CATALOG}
    receipts: Receipts = []
    while len(receipts) < n_receipts:
        trips = rng.choices(list(TRIP_TYPES.values()), weights, k=rng.choice([0, 1, 1, 1, 2]))
        basket = {
            product
            for probabilities in [*trips, IMPULSE_PROBABILITIES, noise]
            for product, probability in probabilities.items()
            if rng.random() < probability
        }
        if basket:
            receipts.append(sorted(basket))
    return receipts


def generate_card_rows(rng: random.Random, card_count: int) -> list[tuple[object, ...]]:
    """Returns (card, date, product) rows for three shopping trips a card, and any follow-ups."""
    rows: list[tuple[int, int, str]] = []
    for card in range(1, card_count + 1):
        days = rng.sample(range(1, 25), 3)
        rows += [
            (card, day, product)
            for day, basket in zip(days, invent(rng, len(days), {}))
            for product in basket
        ]
        for first_product, next_product in FOLLOW_UP_PURCHASES.items():
            if rng.random() < FIRST_PURCHASE_PROBABILITY:
                rows.append((card, days[0], first_product))
                if rng.random() < FOLLOW_UP_PROBABILITY:
                    rows.append((card, days[0] + rng.randint(1, 7), next_product))
    return [(card, f"2024-03-{day:02}", product) for card, day, product in sorted(rows)]


def generate_order_lines(rng: random.Random, site: str) -> list[tuple[object, ...]]:
    """Returns (receipt, date, product, quantity, price) rows for 30 days a month at `site`."""
    dated_baskets = [
        (f"2024-{month:02}-{day:02}", basket)
        for month, trip_weights in TRIP_WEIGHTS_BY_MONTH.items()
        for day in range(1, 31)
        for basket in invent(rng, ORDERS_PER_DAY, trip_weights | TRIP_WEIGHTS_BY_SHOP[site])
    ]
    return [
        (number, date, product, rng.randint(1, 2), PRICES_BY_PRODUCT.get(product, DEFAULT_PRICE))
        for number, (date, basket) in enumerate(dated_baskets, 1)
        for product in basket
    ]


def till_lines(receipts: Receipts) -> list[tuple[int, str]]:
    return [(number, product) for number, basket in enumerate(receipts, 1) for product in basket]


def write_xml(path: Path, receipts: Receipts) -> None:
    with open(path, "w", encoding="utf-8") as out:
        out.write('<?xml version="1.0" encoding="UTF-8"?>\n<transactions>\n')
        for number, basket in enumerate(receipts, 1):
            items = "".join(f"<item>{escape(product)}</item>" for product in basket)
            out.write(f'  <transaction id="{number}"><items>{items}</items></transaction>\n')
        out.write("</transactions>\n")


def write_csv(path: Path, header: list[str], rows: list[tuple[object, ...]]) -> None:
    with open(path, "w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows([header, *rows])


def write_sqlite(path: Path, receipts: Receipts) -> None:
    path.unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE sales (receipt INTEGER NOT NULL, product TEXT NOT NULL)")
        database.executemany("INSERT INTO sales VALUES (?, ?)", till_lines(receipts))


def main(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    rng = random.Random(SEED)
    write_xml(
        directory / "station.xml",
        invent(rng, 5200, {"coffee break": 5, "barbecue": 0.2}),
    )
    suburb = invent(rng, 4100, {"baby": 3, "baking": 2, "breakfast": 2})
    write_csv(directory / "suburb.csv", ["receipt", "product"], [*till_lines(suburb)])
    harbour = invent(rng, 2700, {"fish supper": 4, "barbecue": 3, "baby": 0.3})
    write_sqlite(directory / "harbour.sqlite", harbour)
    write_csv(directory / "groups.csv", ["product", "aisle", "department"], [*CATALOG])
    for site, card_count in ("station", 600), ("suburb", 900), ("harbour", 400):
        rows = generate_card_rows(rng, card_count)
        write_csv(directory / f"{site}-cards.csv", ["card", "date", "product"], rows)
    for site in TRIP_WEIGHTS_BY_SHOP:
        header = ["receipt", "date", "product", "quantity", "price"]
        write_csv(directory / f"{site}-orders.csv", header, generate_order_lines(rng, site))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
