"""Generates a food broker's synthetic ERP and ticket databases, and their graph mapping.

It follows the business process of FoodBroker (Petermann et al., 2014). A quotation may become a
sales order, which is bought from vendors, delivered by carriers and invoiced. One good and one poor
employee, vendor and carrier are planted. The employee who sends a quotation affects whether it is
won. The one who processes the order, its vendors and its carriers affect the risk of a refund
that turns its profit into a loss. No other factor matters. Output is deterministic.
"""

import argparse
import contextlib
import datetime
import random
import shutil
import sqlite3
from collections import defaultdict
from pathlib import Path

Rows = dict[str, list[tuple[int | str, ...]]]

EMPLOYEES = "Alice Bob Carol Dave Erin Frank Grace Heidi Ivan Judy".split()
VENDORS = "Acorn Barley Clover Dill Elder Fennel Ginger Hazel".split()
CARRIERS = "Albatross Bison Camel Dolphin Eagle".split()
GROUPS = "fruit vegetables nuts grain dairy spices".split()
REGIONS = "north east south west".split()
# The amount that each entity adds to the probability of a bad outcome.
PLANTED_EFFECTS = {
    "Alice": -0.2,
    "Bob": 0.3,
    "Acorn": -0.2,
    "Barley": 0.3,
    "Albatross": -0.15,
    "Bison": 0.25,
}
LOSS_PROBABILITY = 0.25
REFUND_PROBABILITY = 0.3
TICKET_PROBABILITY = 0.3
SECOND_PURCHASE_PROBABILITY = 0.25
N_PRODUCTS = 300
N_CUSTOMERS = 2000
BATCH_ORDERS = 20_000
DAYS = [str(datetime.date(2024, 1, 1) + datetime.timedelta(day)) for day in range(400)]

ERP_SCHEMA = """
CREATE TABLE Employee(id INTEGER PRIMARY KEY, name TEXT, email TEXT UNIQUE);
CREATE TABLE Customer(id INTEGER PRIMARY KEY, name TEXT, region TEXT);
CREATE TABLE Vendor(id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE Carrier(id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE Product(id INTEGER PRIMARY KEY, name TEXT, product_group TEXT);
CREATE TABLE Quotation(id INTEGER PRIMARY KEY, day TEXT,
    sent_by INTEGER REFERENCES Employee, sent_to INTEGER REFERENCES Customer);
CREATE TABLE QuotationLine(quotation INTEGER REFERENCES Quotation,
    product INTEGER REFERENCES Product, quantity INTEGER, price_cents INTEGER,
    PRIMARY KEY (quotation, product)) WITHOUT ROWID;
CREATE TABLE SalesOrder(id INTEGER PRIMARY KEY, day TEXT,
    based_on INTEGER REFERENCES Quotation, processed_by INTEGER REFERENCES Employee);
CREATE TABLE SalesInvoice(id INTEGER PRIMARY KEY, bills INTEGER REFERENCES SalesOrder,
    cents INTEGER);
CREATE TABLE PurchaseOrder(id INTEGER PRIMARY KEY, serves INTEGER REFERENCES SalesOrder,
    placed_at INTEGER REFERENCES Vendor);
CREATE TABLE PurchaseInvoice(id INTEGER PRIMARY KEY, bills INTEGER REFERENCES PurchaseOrder,
    cents INTEGER);
CREATE TABLE Delivery(id INTEGER PRIMARY KEY, day TEXT, fulfils INTEGER REFERENCES PurchaseOrder,
    carried_by INTEGER REFERENCES Carrier);
"""
TICKET_SCHEMA = """
CREATE TABLE tickets.User(id INTEGER PRIMARY KEY, email TEXT UNIQUE);
CREATE TABLE tickets.Client(id INTEGER PRIMARY KEY, customer_number INTEGER UNIQUE);
CREATE TABLE tickets.Ticket(id INTEGER PRIMARY KEY, order_number INTEGER,
    opened_by INTEGER REFERENCES Client, handled_by INTEGER REFERENCES User, refund_cents INTEGER);
"""
# The ticket system uses separate IDs for its copies of the master data.
USER_OFFSET, CLIENT_OFFSET = 500, 70_000


def build_master_data() -> Rows:
    emails = [f"{name.lower()}@example.com" for name in EMPLOYEES]
    return {
        "Employee": [(n, name, emails[n]) for n, name in enumerate(EMPLOYEES)],
        "Customer": [(n, f"customer {n}", REGIONS[n % len(REGIONS)]) for n in range(N_CUSTOMERS)],
        "Vendor": list(enumerate(VENDORS)),
        "Carrier": list(enumerate(CARRIERS)),
        "Product": [(n, f"product {n}", GROUPS[n % len(GROUPS)]) for n in range(N_PRODUCTS)],
        "User": [(USER_OFFSET + n, email) for n, email in enumerate(emails)],
        "Client": [(CLIENT_OFFSET + n, n) for n in range(N_CUSTOMERS)],
    }


class Broker:
    def __init__(self, seed: int, effects: dict[str, float]) -> None:
        self.next_random = random.Random(seed).random
        self.employees, self.vendors, self.carriers = (
            [effects.get(name, 0.0) for name in names] for names in (EMPLOYEES, VENDORS, CARRIERS)
        )
        self.n_quotations = self.n_purchases = 0

    def add_quotation(self, rows: Rows, day: int, customer: int) -> int:
        """Adds a quotation. Returns its value in cents if it is won, otherwise 0."""
        next_random = self.next_random
        self.n_quotations += 1
        sender = int(next_random() * len(EMPLOYEES))
        rows["Quotation"].append((self.n_quotations, DAYS[day], sender, customer))
        value = 0
        for product in {int(next_random() * N_PRODUCTS) for _ in range(1 + int(next_random() * 3))}:
            quantity, price = 10 + int(next_random() * 90), 100 + product
            rows["QuotationLine"].append((self.n_quotations, product, quantity, price))
            value += quantity * price
        return value if next_random() >= LOSS_PROBABILITY + self.employees[sender] else 0

    def add_purchase(self, rows: Rows, day: int, order: int, cents: int) -> float:
        """Adds a purchase order, and returns its effect on the refund probability."""
        self.n_purchases += 1
        purchase = self.n_purchases
        vendor, carrier = int(self.next_random() * len(VENDORS)), int(
            self.next_random() * len(CARRIERS)
        )
        rows["PurchaseOrder"].append((purchase, order, vendor))
        rows["PurchaseInvoice"].append((purchase, purchase, cents))
        rows["Delivery"].append((purchase, DAYS[day + 9], purchase, carrier))
        return self.vendors[vendor] + self.carriers[carrier]

    def add_sales_order(self, rows: Rows, order: int) -> None:
        """Adds quotations until one is won, then adds the rows that fulfill `order`."""
        next_random = self.next_random
        day, customer, value = int(next_random() * 366), 0, 0
        while value == 0:
            customer = int(next_random() * N_CUSTOMERS)
            value = self.add_quotation(rows, day, customer)
        clerk = int(next_random() * len(EMPLOYEES))
        rows["SalesOrder"].append((order, DAYS[day + 2], self.n_quotations, clerk))
        n_purchases = 2 if next_random() < SECOND_PURCHASE_PROBABILITY else 1
        refund_probability = REFUND_PROBABILITY + self.employees[clerk]
        for _ in range(n_purchases):
            refund_probability += (
                self.add_purchase(rows, day, order, value * 4 // 5 // n_purchases) / n_purchases
            )
        refund = value // 2 if next_random() < refund_probability else 0
        # Any order may have a ticket. A refund is recorded there, or else deducted from the
        # invoice.
        if next_random() < TICKET_PROBABILITY:
            user = USER_OFFSET + int(next_random() * len(EMPLOYEES))
            rows["Ticket"].append((order, order, CLIENT_OFFSET + customer, user, refund))
            refund = 0
        rows["SalesInvoice"].append((order, order, value - refund))


def flush_rows(database: sqlite3.Connection, tables: Rows) -> None:
    for table, rows in tables.items():
        database.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
    tables.clear()


def write_databases(
    directory: Path, broker: Broker, n_orders: int, site: int, n_sites: int
) -> None:
    with contextlib.closing(sqlite3.connect(directory / "erp.sqlite")) as database:
        database.execute("ATTACH ? AS tickets", [str(directory / "tickets.sqlite")])
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
        database.executescript(ERP_SCHEMA + TICKET_SCHEMA)
        flush_rows(database, build_master_data())
        rows: Rows = defaultdict(list)
        for order in range(1, n_orders + 1):
            broker.add_sales_order(
                rows if order % n_sites == site - 1 else defaultdict(list), order
            )
            if order % BATCH_ORDERS == 0 or order == n_orders:
                flush_rows(database, rows)
        database.commit()
    shutil.copy(Path(__file__).with_suffix(".mapping"), directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a new directory for the two databases")
    parser.add_argument("--orders", type=int, default=20_000, help="sales orders (20000)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--plant-nothing", action="store_true", help="make outcomes purely random")
    parser.add_argument(
        "--site", type=int, nargs=2, default=(1, 1), metavar=("I", "N"), help="only shard I of N"
    )
    options = parser.parse_args()
    site, n_sites = options.site
    if not 1 <= site <= n_sites:
        parser.error("--site I N needs an I from 1 to N")
    if options.directory.exists():
        parser.error(f"{options.directory} exists already")
    options.directory.mkdir(parents=True)
    broker = Broker(options.seed, {} if options.plant_nothing else PLANTED_EFFECTS)
    write_databases(options.directory, broker, options.orders, site, n_sites)


if __name__ == "__main__":
    main()
