"""Learning a statistical translator from monolingual text alone."""

from tagbench.common.errors import UsageError
from tagbench.common.extras import require
from tagbench.common.lines import as_lines
from tagbench.common.values import JobResult
from tagbench.data.examples import Examples
from tagbench.jobs.spec import Context, MakeDigest, Spec
from tagpool.blobs import Digest


class Induced(JobResult):
    """A translator that `usmt.translate` can load."""

    system: Digest


class Induce(Spec[Induced]):
    """Learn to translate from the language of `sources` to that of `targets`: a pair's reverse direction."""

    kind = "induce"
    verb = "inducing a translator for"
    version = 1
    result = Induced

    sources: tuple[Digest, ...]
    targets: tuple[Digest, ...]
    embeddings: Examples | None  # The user's word vectors.
    rounds: int
    seed: int

    def run(self, context: Context) -> Induced:
        require("usmt", "Unsupervised back-translation")
        from tagbench import usmt

        blobs = context.blobs
        sources = [line for text in self.sources for line in as_lines(blobs.read(text))]
        targets = [line for text in self.targets for line in as_lines(blobs.read(text))]
        vectors = None
        if self.embeddings:
            vectors = blobs.path(self.embeddings.source), blobs.path(self.embeddings.target)
        try:
            system = usmt.learn(
                sources, targets, seed=self.seed, rounds=self.rounds, embeddings=vectors, tick=context.tick
            )
        except UsageError as error:  # A blob's path would mean nothing to the user.
            message = str(error)
            for path, side in zip(vectors or (), ("target", "source"), strict=False):
                message = message.replace(str(path), f"backtranslation.embeddings of the pair's {side}")
            raise UsageError(message) from None
        return Induced(system=blobs.write(system))

    def assumed_result(self, make_digest: MakeDigest) -> Induced:
        return Induced(system=make_digest("system"))
