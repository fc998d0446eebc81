"""OpenNMT's LSTM models, computed faster over OpenNMT's own parameters.

Matrix products run at the chosen precision; weights, gates, states and softmaxes stay in fp32. Whatever
does not depend on the previous time step is taken out of the time loops. The loops have hand-written
backward passes, so that each recurrent weight's gradient is one product over all time steps.
"""
