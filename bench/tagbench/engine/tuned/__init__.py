"""The tuned step: OpenNMT's models, computed faster over OpenNMT's own parameters.

`recurrent.py` and `transformer.py` are the architectures that the rest of the engine uses, and the other files are
their parts. What lies between two matrix products is one operation, which is written in torch and which a device
may compute by a compiled kernel: see `dispatch.py`.

Matrix products, and what they read and give, have the chosen precision. Weights, cell states and a Transformer's
residual sums stay in fp32, and so does the arithmetic within an operation.

In backward passes, `d_x` is the gradient of the loss with respect to `x`.
"""
