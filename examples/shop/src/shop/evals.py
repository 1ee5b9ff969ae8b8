import uuid

from fairtrial import JudgeRequest, Verdict
from fairtrial.agents import AgentContext
from fairtrial.app import Case, Evals, Suite, resume, say

from .agent import Order, carts, shop_agent


def sign_in(ctx: AgentContext) -> dict[str, str]:
    cart = f"{ctx.case.params['user']}-{uuid.uuid4()}"
    carts[cart] = []
    return {"cart": cart}


def sign_out(ctx: AgentContext) -> None:
    carts.pop(ctx.state.get("cart"), None)


def pick_blue(interrupt: dict[str, list[str]], ctx: AgentContext) -> str:
    return next(option for option in interrupt["options"] if option == "blue")


def last_words_judge(request: JudgeRequest) -> Verdict:
    """Stands in for a model. For a real one, write judge="anthropic:claude-sonnet-5"."""
    wanted = " ".join(request.question.split()[-2:])
    found = wanted in request.answer
    return Verdict(found, f"The answer {'names' if found else 'does not name'} the {wanted}.")


ambiguous = Case(
    "choose-blue",
    params={"user": "u1"},
    steps=[
        say("I want the shirt", expect="interrupt"),
        resume(pick_blue, output=Order, criteria=["Orders the blue shirt"]),
    ],
)
direct = Case("one-colour", params={"user": "u2"}, steps=[say("A mug, please", output=Order)])

evals = Evals(
    agent=shop_agent,
    suites=[Suite("product-ambiguity", cases=[ambiguous]), Suite("direct-orders", cases=[direct])],
    setup=sign_in,
    cleanup=sign_out,
    judge=last_words_judge,
)
