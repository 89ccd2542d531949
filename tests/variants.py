"""Scenarios whose trajectories are frozen beside the presets': every vehicle, mover, contact rule and sensor option.

Each is Pursuit with the changes given here, unless `scenario` names another preset.
"""

WALLS = [[[-6, 3], [2, 3], [2, 7]], [[8, -2], [1, -5]]]
POLYGONS = [[[-7, -7], [-4, -7], [-4, -5], [-5.5, -6], [-7, -5]], [[5, 4], [6, 7], [8, 5]]]
MANY_WALLS = [[[x, y], [x + 0.8, y + 0.5]] for x in (-8, -4, 0, 4, 8) for y in (-7, -2, 3, 8)]
LOOP = [[-7, -3], [7, -3], [7, 1], [-7, 1]]
CROWD = {"motion": "orca", "count": 12, "radius": 0.3}

VARIANTS = {
    "unicycle": {"agent": {"vehicle": "unicycle"}},
    "velocity": {"agent": {"vehicle": "velocity", "hold_speed": 1.0}},
    "discrete-point-mass": {"agent": {"actions": "discrete", "directions": 12}},
    "discrete-unicycle": {"agent": {"actions": "discrete", "vehicle": "unicycle"}},
    "discrete-velocity": {"agent": {"actions": "discrete", "vehicle": "velocity"}},
    "given-starts": {"agent": {"start": [-8, 0], "heading": 30}, "target": {"start": [6, 1], "heading": -90}},
    "target-straight": {"target": {"motion": "straight"}, "world": {"walls": WALLS}},
    "target-waypoints": {"target": {"motion": "waypoints", "waypoints": LOOP, "min_distance": 5}},
    "target-external": {"target": {"motion": "external"}},
    "target-evade": {"target": {"motion": "evade", "avoid_distance": 2.5}, "world": {"walls": WALLS}},
    "target-pursue": {"scenario": "Evade", "task": {"on_collision": "slide"}},
    "obstacles-still": {"obstacles": {"motion": "still", "spacing": 0.5}},
    "obstacles-wander": {"obstacles": {"motion": "wander"}, "world": {"walls": WALLS}},
    "obstacles-waypoints": {"groups": {"carts": {"motion": "waypoints", "waypoints": LOOP, "count": 3}}},
    "obstacles-orca": {"obstacles": CROWD, "world": {"walls": WALLS}},
    "obstacles-orca-seeing": {"obstacles": CROWD | {"count": 40, "sees_agent": True, "max_neighbours": 4}},
    "obstacles-circle": {"scenario": "CrowdNav", "obstacles": {"count": 10, "sees_agent": True}},
    "replay-sliding": {"scenario": "Replay", "task": {"on_collision": "slide"}, "groups": {"more": {"count": 3}}},
    "polygons": {"world": {"polygons": POLYGONS}},
    "discs": {"world": {"discs": [[0, 0, 1.5], [5, -5, 0.4], [-6, 4, 1.0]]}, "obstacles": {"count": 5}},
    "many-walls": {
        "world": {"walls": MANY_WALLS},
        "obstacles": {"count": 6},
        "sensor": {"sight": 9.0, "sees_past_obstacles": True},
    },
    "unwalled": {"world": {"walled": False, "width": 30, "height": 14}},
    "long-steps": {"world": {"step": 0.25}, "obstacles": {"count": 8}},
    "sliding": {"task": {"on_collision": "slide"}, "world": {"walls": WALLS, "polygons": POLYGONS}},
    "sliding-unicycle": {"task": {"on_collision": "slide"}, "agent": {"vehicle": "unicycle"}},
    "previous-velocity": {"task": {"contact_test": "previous-velocity", "timeout_first": True}},
    "reach": {"task": {"goal": "reach", "tolerance": 1.0, "near_miss": 0.6}},
    "reward-weights": {"reward": {"effort": -0.1, "proximity_range": 1.5, "success": 3, "time": -0.2}},
    "noise": {"sensor": {"noise": 0.1, "dropout": 0.2}},
    "lidar": {"sensor": {"channels": ["distance"], "rays": 45, "fov": 270, "range": 8}},
    "ray-list": {"sensor": {"angles": [0, 20, -35, 170], "range": [6, 3, 4, 2], "channels": ["distance", "velocity"]}},
    "neighbours": {"sensor": {"rays": 0, "neighbours": 20}},
    "pose-in-world-frame": {"sensor": {"pose": True, "frame": "world", "neighbours": 3}},
    "target-frame": {"sensor": {"frame": "target", "channels": ["distance", "normal"]}},
    "delay": {"agent": {"delay": 0.25}},
    "sectors": {"sensor": {"sectors": True, "rays": 12}},
    "maze-goals": {"scenario": "Navigate", "world": {"map": "maze"}, "task": {"goals": 2}, "obstacles": {"count": 3}},
}
