"""Link prediction: models, training, ranking and calibration."""

import os

# By default torch's OpenMP threads busy-wait between operations, and delay the thread that has work whenever
# another process takes a core. OpenMP reads this variable when torch is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
