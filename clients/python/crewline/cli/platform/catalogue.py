"""`crewline agents` and `crewline workflows`."""

from typing import TYPE_CHECKING, Any

from crewline.cli._command import AsJson, client_command, command, group
from crewline.cli.output.terminal import columns, print_json, say, to_json
from crewline.cli.platform import agent_check

if TYPE_CHECKING:
    from crewline.client import Client

agents = group("See the agents and their skills, or check one.")
agents.add_typer(agent_check.app)
workflows = group("See the workflows that can be run by name.")


@agents.command("list")
@client_command
async def list_agents(client: "Client", as_json: AsJson = False) -> None:
    """List the agents, with their skills and parameters."""
    found = await client.agents()
    if as_json:
        print_json({"agents": found})
        return
    for agent in found:
        say(
            f"{agent.name}: {f'not available: {agent.error}' if agent.error else agent.description}".rstrip(
                ": "
            )
        )
        for skill in agent.skills:
            summary = skill.description.partition("\n")[0]
            say(f"  {agent.name}/{skill.name}({_parameters(skill.input_schema)})\n      {summary}".rstrip())


@workflows.command("list")
@client_command
async def list_workflows(client: "Client", as_json: AsJson = False) -> None:
    """List the built-in workflows and those in the home's `workflows` folder."""
    found = await client.workflows()
    rows = [(f"{x.name}({_parameters(x.input_schema or {})})", x.error or x.description) for x in found]
    print_json({"workflows": found}) if as_json else say(columns(rows))


@workflows.command()
@command
async def schema() -> None:
    """Print the JSON Schema of workflow files, for an editor."""
    from crewline.orchestrator.workflow.definition import Workflow

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    say(to_json(dialect | Workflow.model_json_schema(), indent=2))


def _parameters(schema: dict[str, Any]) -> str:
    return ", ".join(
        name if name in schema.get("required", ()) else f"{name}?" for name in schema.get("properties", ())
    )
