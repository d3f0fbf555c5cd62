import json

from terret_preferences.tables import metadata
from tests.preferences.support import event, start
from tests.support.reference import reference


async def failures(agent, scenarios):
    failed = []
    for number, scenario in enumerate(scenarios):
        user = f"user {number}"
        for index, data in enumerate(scenario["events"]):
            await agent.send(event(**data, user=user, task_id=f"task {index}"))
        for expected in scenario["expect"]:
            setting = {"setting": expected["setting"]} if "setting" in expected else {}
            served, wanted = await agent.served(expected["task"], user, **setting), set(expected["served"])
            if not (wanted <= served if wanted else not served) or served & set(expected.get("not", ())):
                failed.append((scenario["name"], expected, served))
    return failed


async def test_every_reference_scenario_passes_with_no_model(world):
    scenarios = json.loads(reference("cases/feedback.json").read_text())["scenarios"]
    assert await failures(await start(world), scenarios) == []


async def test_the_migration_makes_the_tables_in_the_code(world):
    assert await (await start(world)).node.schema_drift(metadata) == []
