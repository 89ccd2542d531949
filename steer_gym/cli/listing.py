from steer_gym._presets import PRESETS
from steer_gym.cli import common


def command() -> None:
    """List the scenarios, their built-in policies and the behaviours."""
    from steer_gym.evaluation.benchmarking import SUITE
    from steer_gym.evaluation.writers.text import TextTable, show
    from steer_gym.policies.base import marked
    from steer_gym.policies.loading import BUILT_IN, built_in_names, make_policy
    from steer_gym.policies.policy_file import BEHAVIOURS
    from steer_gym.scenario import load_scenario

    rows = []
    for scenario in map(load_scenario, PRESETS):
        for team in map(scenario.of_team, scenario.teams or [""]):
            names = [marked(name, make_policy(BUILT_IN + name, team).privileged) for name in built_in_names(team)]
            about = [scenario.name, scenario.description] if team is scenario else ["", ""]
            rows.append([*about, f"{team.team}: " * bool(team.team) + ", ".join(names)])
    screen = common.console()
    show([TextTable("Scenarios (env id: SteerGym/NAME-v0)", ["Name", "Task", "Policies"], rows)], screen)
    screen.print(f"The benchmark's suite: {', '.join(SUITE)}")
    screen.print(f"Behaviours for policy files: {', '.join(BEHAVIOURS)}")
