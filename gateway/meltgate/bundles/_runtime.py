"""Running a network in the LiteRT interpreter."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Runner:
    """Maps rows of features to rows of outputs. A row with NaN or infinity gives NaN."""

    def __init__(self, content: bytes) -> None:
        # Imported here so that a gateway with no bundle never pays for it.
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        # The default delegate prints to stderr, and gains nothing on networks this small.
        self._interpreter = Interpreter(
            model_content=content,
            num_threads=1,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]
        self._rows = 0

    def __call__(self, rows: ArrayLike) -> NDArray[np.float64]:
        features = np.asarray(rows, dtype=np.float32)
        if len(features) != self._rows:
            self._interpreter.resize_tensor_input(self._input, features.shape)
            self._interpreter.allocate_tensors()
            self._rows = len(features)
        self._interpreter.set_tensor(self._input, features)
        self._interpreter.invoke()
        outputs: NDArray[np.float64] = self._interpreter.get_tensor(self._output).astype(np.float64)
        # Integer activations would turn NaN into a plausible number.
        finite = np.isfinite(features)
        if not finite.all():
            outputs[~finite.all(axis=1)] = np.nan
        return outputs
