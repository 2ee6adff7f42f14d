from qneuron.errors import QneuronError
from qneuron.network.builders import bricks, layers
from qneuron.network.classical import classical
from qneuron.network.network import Network
from qneuron.network.neuron import Neuron
from qneuron.network.open_ops import Dephase, Noise, Postselect, Prepare, Reset, Send
from qneuron.network.rus import RUS
from qneuron.network.unitary_ops import Fanout, Gate, Rotation, Switch, Unitary
from qneuron.states.stack import States
from qneuron.tasks.costs import FidelityCost, LogLossCost, ObservableCost, PauliCost
from qneuron.tasks.data import Data
from qneuron.tasks.model import Model, load_model
from qneuron.tasks.settings import Settings
from qneuron.tasks.task import Task
from qneuron.tasks.taskfile import examples, load_task
from qneuron.training.train import train
