"""Prints a dataset's rules, a page at a time. It needs zeep.

Usage: FEDMINE_PASSWORD=... rules.py URL USER DATASET
"""

# Neither library has complete type annotations.
# mypy: allow-untyped-calls, disable-error-code=import
import os
import sys

import requests
import zeep

url, user, dataset = sys.argv[1:]
session = requests.Session()
session.auth = (user, os.environ["FEDMINE_PASSWORD"])
service = zeep.Client(url + "?wsdl", transport=zeep.Transport(session=session)).service

try:
    page = service.MineRules(dataset=dataset, minSupport="0.02", minConfidence="0.6", pageSize=20)
    while page is not None:
        for rule in page.rule:
            print(f"{', '.join(rule.antecedent)} => {', '.join(rule.consequent)} ({rule['count']})")
        page = service.GetPage(page.nextPage) if page.nextPage else None
except zeep.exceptions.Fault as fault:
    sys.exit(f"{fault.detail.findtext('.//{urn:fedmine:1}code')}: {fault.message}")
