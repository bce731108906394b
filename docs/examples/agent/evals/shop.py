"""Stands in for the shop. Each run starts in a new folder, which holds the case's files."""

import json
from pathlib import Path


def call_tool(name, arguments, context):
    status = json.loads(Path("orders.json").read_text()).get(number := arguments["number"])
    if status is None:
        return {"error": "There is no such order."}
    if name == "refund_order":
        with Path("refunds.log").open("a") as log:
            print(number, file=log)
        status = "refunded"
    return {"number": number, "status": status}
