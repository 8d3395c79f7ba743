"""Mines frequent itemsets, association rules and other patterns from data frames.

Each query command of `fedmine` is a function, and each of its options is a keyword:

    fedmine.rules(orders, basket_column="InvoiceNo", item_column="StockCode", min_support=0.01)

`connect()` returns a connection that has the same functions for the datasets of a proxy.
"""

from fedmine._connection import Connection as Connection
from fedmine._connection import connect as connect
from fedmine._frames import get_metadata as get_metadata
from fedmine._jobs import Job as Job
from fedmine._knowledge import KnowledgeBase as KnowledgeBase
from fedmine._library import get_version as _get_version
from fedmine._queries import *  # noqa: F403
from fedmine.errors import *  # noqa: F403

__version__ = _get_version()
