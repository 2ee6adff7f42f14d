"""toqito on one program: python -m benchmarks.peers.toqito FILE. Prints the best success and the processor time."""

import json
import sys
import time

import numpy as np
from toqito.channel_metrics import channel_distinguishability
from toqito.nonlocal_games.nonlocal_game import NonlocalGame
from toqito.state_opt import optimal_clone, state_distinguishability


def game(wins, level):
    questions = np.full(wins.shape[2:], 1 / np.prod(wins.shape[2:]))
    level = "1+ab" if level == "1+AB" else int(level)
    return NonlocalGame(questions, wins).commuting_measurement_value_upper_bound(level)


def states(rho):
    return state_distinguishability(list(rho))[0]


def local_states(rho):
    dims = [round(np.sqrt(rho.shape[1]))] * 2
    return state_distinguishability(list(rho), measurement="ppt", subsystems=[0], dimensions=dims)[0]


def channels(kraus):
    return channel_distinguishability(*map(list, kraus), [0.5, 0.5])


def cloning(kets):
    return optimal_clone(list(kets[:, :, None]), [1 / len(kets)] * len(kets))


if __name__ == "__main__":
    arrays = dict(np.load(sys.argv[1]))
    solve = globals()[str(arrays.pop("program"))]
    times = []
    while len(times) < 3 and sum(times) < 5:
        began = time.process_time()
        success = float(solve(**arrays))
        times.append(time.process_time() - began)
    print(json.dumps({"success": success, "seconds": min(times)}))
