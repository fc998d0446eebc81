"""Measuring how much of an effect's noise comes from the test set, so that `final_seeds: auto` can judge its width."""

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from tagbench.common.values import JobResult
from tagbench.jobs.spec import Context, Spec
from tagpool.blobs import Digest


class Resampled(JobResult):
    """What the bootstrap shows of an effect on the pooled test set."""

    test_variance: float  # As `Effect` has them.
    run_test_variance: float


class Resample(Spec[Resampled]):
    """Resample the test set under the runs of two variants, just as the report does."""

    kind = "resample"
    verb = "measuring an interval"
    version = 2
    result = Resampled

    # For each seed, the sentence statistics of the baseline's run and of the system's. A diverged run has none.
    statistics: tuple[tuple[Digest | None, Digest | None], ...]
    metric: str
    units: dict[str, tuple[int, ...]]  # By domain: a label for each sentence. Those with one label are drawn together.

    def run(self, context: Context) -> Resampled:
        from tagbench.evaluation.statistics.resampling import pooled_sums, resample_domains, resampled_score
        from tagbench.evaluation.statistics.significance import variances_of_test_set

        digests = dict.fromkeys(digest for of_seed in self.statistics for digest in of_seed)
        tables = {digest: self._read(digest, context) for digest in digests if digest}
        sums = pooled_sums(resample_domains(tables, self.units))
        scores = {digest: resampled_score(self.metric, sums[digest] if digest else None) for digest in digests}
        differences = np.array([scores[system] - scores[baseline] for baseline, system in self.statistics])
        shared, of_run = variances_of_test_set(differences)
        return Resampled(test_variance=shared, run_test_variance=of_run)

    def _read(self, digest: Digest, context: Context) -> NDArray[np.float64]:
        return safetensors.numpy.load(context.blobs.read(digest))[self.metric]
