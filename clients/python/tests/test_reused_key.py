import frameworks


def test_the_model_is_told_that_its_idempotency_key_is_taken(daemon):
    def pay(amount: int, idempotency_key: str) -> str:
        """Pay."""
        return "paid"

    def told(amount):
        return frameworks.langchain_sync(pay, "pay", {"amount": amount, "idempotency_key": "a"}, session_id="one")

    assert told(1) == "paid"
    assert told(2) == (
        f"Not run: the daemon refused the request: this idempotency key was already used for "
        f"{daemon.only()['request_id']}, which differs in `details`. "
        "If this is another action, call again with a new idempotency key."
    )
