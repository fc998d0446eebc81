"""The tuned step: OpenNMT's LSTM models, computed faster over OpenNMT's own parameters.

`lstm.py` is the architecture that the rest of the engine uses, and the other files are its parts.

Matrix products run at the chosen precision; weights, gates, states and softmaxes stay in fp32. Whatever
does not depend on the previous time step is taken out of the time loops. The loops have hand-written
backward passes, so that each recurrent weight's gradient is one product over all time steps.

In those passes, `d_x` is the gradient of the loss with respect to `x`.
"""
