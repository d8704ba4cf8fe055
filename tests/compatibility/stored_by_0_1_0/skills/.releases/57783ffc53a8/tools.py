def customer() -> dict[str, str]:
    return {"name": "Noor"}


def refund(order: str) -> dict[str, str]:
    """Refund an order."""
    if order == "0":
        raise ValueError("no such order")
    return {"refund": f"R-{order}"}
