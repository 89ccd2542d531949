"""The members of the objects that users get from us. The manual must show each."""

MEMBERS = {
    "Controller": "scenario act steer status headings reset places patrols sees_target modes",
    "Policy": "predict privileged",
    "Result": "policies comparisons episodes scenario seeds privileged groups versions to_dict to_pandas save",
    "Episode": "scenario seed steps outcome states observations actions rewards reward_terms to_pandas save",
    "ObservationLayout": "size frame ray_angles ray_directions ray_ranges read unpack describe",
    "Run": "folder scenario steps imitation_steps history best result extend of_team",
    "TunedPolicy": "behaviour objective before after save",
    "Scenario": "",
    "Snapshot": "agent target obstacles heading frame seed steps time outcome collisions cells_visited "
    "ray_ends ray_normals members",
    "Situation": "agent body batch dt layout steps heading target_offset target_visible ray_hit "
    "offset_to memory random steer mark",
    "Steering": "get_steering",
    "SteerGymError": "",
    "Task": "start reset reward outcome metrics observe draw",
    "TaskState": "position velocity acceleration speed heading radius action last_action collided clearance "
    "target_position target_velocity target_offset target_distance obstacle_position obstacle_velocity "
    "obstacle_radius obstacle_present ray_distance route_distance route_point time steps dt draws batch scenario "
    "number agent_position agent_velocity agent_present agent_is_mate layout to_frame random memory mark",
    "env.unwrapped": "scenario layout snapshot drive_target",
}
