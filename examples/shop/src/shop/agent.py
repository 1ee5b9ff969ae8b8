"""A shop assistant. It follows rules instead of a model, so that the example needs no key."""

from dataclasses import dataclass

from fairtrial.agents import AgentContext, Reply, ToolCall

CATALOGUE = {"shirt": ["blue", "red"], "mug": ["white"]}
carts: dict[str, list["Order"]] = {}


@dataclass
class Order:
    product: str
    colour: str


async def shop_agent(message: str, ctx: AgentContext) -> Reply:
    asked = ctx.history[-1].prompt if ctx.resume else message
    product = next((name for name in CATALOGUE if name in asked), None)
    if product is None:
        return Reply("Sorry, we do not sell that.")
    colours = [colour for colour in CATALOGUE[product] if colour in message] or CATALOGUE[product]
    if len(colours) > 1:
        return Reply("Which colour?", interrupt={"question": "Which colour?", "options": colours})
    order = Order(product, colours[0])
    carts[ctx.state["cart"]].append(order)
    added = ToolCall("add_to_cart", {"product": product})
    return Reply(f"I ordered the {order.colour} {product}.", output=order, tool_calls=[added])
