"""Networks: ops on named wires, the parties that hold them, and builders of plain networks."""
