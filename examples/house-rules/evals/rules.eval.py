from evals.simulated import agent

from fairtrial import Compare, Context, Environment, evaluate, expect, group, until_decided

plain = Environment("plain", files={"price.py": ""})
guided = plain.extend("guided", rules="Every function gets a test.")

with group("rules", agent=agent, gate=False):

    @evaluate(
        "writes a test", compare=Compare(control=plain, variants=[guided], min_lift=0.2), runs=until_decided(max=20)
    )
    async def writes_a_test(c: Context) -> None:
        turn = await c.send("Add total(prices) to price.py.")
        expect(turn).to_have_changed("test_*.py")

    @evaluate("still adds the function", compare=Compare(control=plain, variants=[guided]), runs=6)
    async def adds_the_function(c: Context) -> None:
        await c.send("Add total(prices) to price.py.")
        await expect(c).to_have_file("price.py", "def total")
