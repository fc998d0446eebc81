"""How one run stands with its goal, and what it needs next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tagbench.engine.checkpoint import Checkpoint
from tagbench.store.runs import REVERSE, Evaluation, Run, Status
from tagbench.study.schema import Split
from tagbench.study.variants import VARIANTS
from tagbench.sweep.backtranslation import SyntheticPairs, plan_synthetic_pairs
from tagbench.sweep.chains import Chain, furthest_checkpoint
from tagbench.sweep.context import PairContext
from tagbench.sweep.evaluation import RunEvaluator
from tagbench.sweep.goals import Goal, Prospect
from tagbench.sweep.ledger_state import LedgerState
from tagbench.sweep.recipes import Training, finetuning_cell, length_cap
from tagbench.sweep.requests import PlannedJob, Requests
from tagbench.sweep.status import FATAL, derive_status
from tagpool.blobs import Digest


@dataclass(frozen=True)
class RunPlan:
    """A run as it stands, with the work that it needs."""

    goal: Goal
    run: Run
    helpers: Sequence[Run]  # The models that make its synthetic pairs.
    chains: Sequence[Chain]  # Its own training, and its helpers'.
    jobs: Sequence[PlannedJob]  # All but training, whose jobs are shared between chains.
    consulted: frozenset[str]  # The plan holds until one of these jobs changes. A chain's first id stands for all.
    files: frozenset[Digest]  # Its outputs and scores, and its weights once it is tested or restored.
    is_decided: bool  # The search has all that it waits for: an epoch or a score, or else an end.


def plan_run(
    context: PairContext, goal: Goal, ledger: LedgerState, parent: RunPlan | None = None, prospect: Prospect = "open"
) -> RunPlan:
    """Plan one run. A variant that goes on from another's model gets that one's plan as `parent`.

    Unless its cell's `prospect` is open, its weights stay only until its jobs are done.
    """
    return _RunPlanner(context, goal, ledger, parent, prospect).plan()


class _RunPlanner:
    """The steps of planning one run: its data, its training, its evaluation, and then its status."""

    def __init__(
        self, context: PairContext, goal: Goal, ledger: LedgerState, parent: RunPlan | None, prospect: Prospect
    ) -> None:
        self._context, self._goal, self._ledger, self._parent = context, goal, ledger, parent
        self._is_restored = goal.name in ledger.retraining.restored
        self._prospect = "open" if self._is_restored else prospect
        self._cell = finetuning_cell(goal.cell, context.study.finetune) if parent else goal.cell
        self._requests = Requests(ledger, goal.name, self._cell)
        is_parent_tested = parent is not None and "test" in parent.run.evaluations
        self._origin = parent.run.checkpoint.best if parent and is_parent_tested else None

    def plan(self) -> RunPlan:
        goal, requests = self._goal, self._requests
        real = self._training(domain=None)
        synthetic = SyntheticPairs(real)
        if not self._parent and self._context.study.synthetic_pairs(goal.cell):  # Further training is on real pairs.
            synthetic = plan_synthetic_pairs(self._context, goal, real, requests)
        can_train = synthetic.training is not None and (self._origin is not None or not self._parent)

        trainings: dict[str | None, Training] = {None: synthetic.training or real}
        if VARIANTS[goal.variant].per_domain:
            trainings = {domain: self._training(domain) for domain in self._context.data.domains}
        models = {domain: self._chain(domain, training, can_train) for domain, training in trainings.items()}

        evaluator = RunEvaluator(self._context, goal, models, requests)
        evaluations = self._evaluate(evaluator, models)
        is_tested = "test" in evaluations
        noise_test = evaluator.noise_test() if goal.measures_noise and evaluations and not is_tested else None
        probes = evaluator.probes() if is_tested and goal.is_probed else {}
        analyses = evaluator.analyses(evaluations["test"]) if is_tested and goal.is_analysed else {}
        if self._prospect == "like" and evaluations:
            evaluator.noise_output()  # It is all that a like cell needs, so the weights need not wait for the choice.
        if self._is_restored and evaluations:
            evaluator.restore_weights()
        for domain in evaluator.lost_weights:
            models[domain] = replace(models[domain], has_lost_weights=True)
        models = {domain: self._with_fate_of_weights(chain) for domain, chain in models.items()}
        reverse_models = [self._with_fate_of_weights(synthetic.reverse_model)] if synthetic.reverse_model else []

        helpers = [self._helper(chain) for chain in reverse_models]
        needed_first = None if can_train else self._model_needed_first(helpers)
        own_chains = list(models.values()) if can_train else []
        chains = [*own_chains, *reverse_models]
        status = self._status(own_chains, bool(goal.splits) and goal.splits[-1] in evaluations, needed_first)
        run = self._run(
            models.get(None) or self._chain(None, real, can_train=False),
            status,
            parts=tuple(
                self._part(domain, chain, can_train, needed_first) for domain, chain in models.items() if domain
            ),
            evaluations=evaluations,
            noise_test=noise_test,
            probes=probes,
            analyses=analyses,
            reverse=synthetic.reverse_scores,
            has_leaky_placebo=synthetic.has_leaky_placebo,
            needs_retraining=any(chain.needs_retraining for chain in chains),
            jobs=self._job_ids(own_chains, needed_first),
        )

        is_for_use = is_tested or self._is_restored
        weights = {chain.checkpoint.best for chain in own_chains if is_for_use and chain.checkpoint.best}
        consulted = requests.consulted | {chain.ids[0] for chain in chains}
        if self._parent:
            consulted |= self._parent.consulted
        return RunPlan(
            goal=goal,
            run=run,
            helpers=[helper for helper in helpers if helper.status != "cancelled" or not requests.is_cancelled],
            chains=chains,
            jobs=list(requests.missing.values()),
            consulted=frozenset(consulted),
            files=frozenset(requests.files | weights),
            is_decided=status in FATAL or self._has_what_search_needs(run, models),
        )

    def _has_what_search_needs(self, run: Run, models: Mapping[str | None, Chain]) -> bool:
        goal = self._goal
        if not goal.splits:
            return all(chain.has_reached_goal for chain in models.values())
        if not goal.decides_seeds:
            return "valid" in run.evaluations
        if goal.measures_noise:  # Its test scores are optional, so it is enough that no job can still bring them.
            is_at_work = any(self._ledger.states.get(id) != "failed" for id in self._requests.missing)
            lacks_weights = any(chain.has_lost_weights for chain in models.values())
            return goal.splits[-1] in run.evaluations and not is_at_work and not lacks_weights
        return "test" in run.evaluations

    def _training(self, domain: str | None) -> Training:
        return self._context.training(self._goal.variant, self._cell, self._goal.seed, domain, self._origin)

    def _chain(self, domain: str | None, training: Training, can_train: bool) -> Chain:
        """A model's chain. One that cannot be trained yet has only a provisional recipe, and so no checkpoint."""
        goal = self._goal
        return Chain(
            name=f"{goal.name}.{domain}" if domain else goal.name,
            cell=self._cell,
            training=training,
            checkpoint=furthest_checkpoint(training, self._ledger) if can_train else Checkpoint(),
            goal_epoch=goal.epoch or len(training.rates),
            is_cancelled=self._requests.is_cancelled,
            is_pruned=goal.is_pruned,
            keeps_state=self._keeps_state(),
        )

    def _with_fate_of_weights(self, chain: Chain) -> Chain:
        """The chain with which of its weights stay, and with whether its lost ones must wait for `--retrain`.

        That can be told only once all of the run's jobs have been asked for.
        """
        ledger = self._ledger
        if self._context.study.keep_weights == "chosen":
            is_in_use = self._prospect == "open" or bool(self._requests.missing) or chain.has_lost_weights
            chain = replace(chain, kept_weights="own" if is_in_use else "none", turn=self._goal.position)
        may_retrain = ledger.retraining.where_needed or self._is_restored
        if chain.has_lost_weights and chain.checkpoint.best in ledger.removed and not may_retrain:
            return replace(chain, needs_retraining=True)
        return chain

    def _keeps_state(self) -> bool:
        """More epochs would change the parent, the reverse model or a linear schedule, so such a run cannot go on."""
        if self._cell.train.is_linear:
            return False
        if self._parent or self._cell.backtranslation.method == "nmt" or self._goal.is_pruned:
            return False
        if self._prospect != "open":
            return False
        kept = self._context.kept_states
        return kept == "all" or (kept == "chosen" and not self._goal.is_outranked)

    def _evaluate(self, evaluator: RunEvaluator, models: Mapping[str | None, Chain]) -> dict[Split, Evaluation]:
        """Once training has ended, each held-out set in turn, as far as their results are there."""
        is_trained = all(chain.has_reached_goal for chain in models.values())
        has_diverged = all(chain.checkpoint.diverged for chain in models.values())
        evaluations: dict[Split, Evaluation] = {}
        if not is_trained or has_diverged or self._requests.is_cancelled:
            return evaluations
        for split in self._goal.splits:
            evaluation = evaluator.evaluate(split)
            if evaluation is None:
                break
            evaluations[split] = evaluation
        return evaluations

    def _model_needed_first(self, helpers: Sequence[Run]) -> Run | None:
        """The model without which the run's own training cannot begin."""
        if self._parent:
            return self._parent.run
        return helpers[0] if helpers else None

    def _status(self, chains: Sequence[Chain], is_complete: bool, needed_first: Run | None) -> Status:
        training_states = {state for chain in chains for state in chain.job_states(self._ledger).values()}
        return derive_status(
            has_diverged=bool(chains) and all(chain.checkpoint.diverged for chain in chains),
            is_cancelled=self._requests.is_cancelled,
            job_states=training_states | self._requests.awaited_states,
            is_complete=is_complete,
            is_pruned=self._goal.is_pruned,
            starts_from=needed_first.status if needed_first else None,
        )

    def _job_ids(self, chains: Sequence[Chain], needed_first: Run | None) -> tuple[str, ...]:
        """The run's running and failed jobs, by which `retry` and `logs` find them."""
        ids = {id for id in self._requests.missing if id in self._ledger.states}
        ids.update(id for chain in chains for id in chain.job_states(self._ledger))
        if needed_first and needed_first.status == "failed":
            ids.update(needed_first.jobs)
        return tuple(sorted(ids))

    def _part(self, domain: str, chain: Chain, can_train: bool, needed_first: Run | None) -> Run:
        """The run's model for one domain."""
        status = self._model_status(chain, needed_first)
        return self._run(chain, status, domain=domain, jobs=tuple(chain.job_states(self._ledger)) if can_train else ())

    def _helper(self, chain: Chain) -> Run:
        """The reverse model that makes the run's synthetic pairs."""
        max_length = length_cap(self._cell, self._context.data, side=0)
        jobs = tuple(chain.job_states(self._ledger))
        return self._run(chain, self._model_status(chain, None), variant=REVERSE, max_length=max_length, jobs=jobs)

    def _model_status(self, chain: Chain, needed_first: Run | None) -> Status:
        """The status of a model that has no scores of its own, and so is finished once it is trained."""
        return derive_status(
            has_diverged=chain.checkpoint.diverged,
            is_cancelled=chain.is_cancelled,
            job_states=chain.job_states(self._ledger).values(),
            is_complete=chain.has_reached_goal,
            starts_from=needed_first.status if needed_first else None,
        )

    def _run(self, chain: Chain, status: Status, **facts: Any) -> Run:
        """What goes on record of a chain, with further `facts` as `Run` names them."""
        goal = self._goal
        usual: dict[str, Any] = {"variant": goal.variant, "max_length": length_cap(self._cell, self._context.data)}
        return Run(
            name=chain.name,
            position=goal.position,
            pair=goal.pair,
            cell=chain.cell,
            seed=goal.seed,
            status=status,
            recipe=chain.training.recipe,
            training_id=chain.ids[-1],
            sentences=chain.training.sentences,
            checkpoint=chain.checkpoint,
            live=None if status in FATAL else chain.live(self._ledger),
            can_continue=chain.can_continue(self._ledger),
            **(usual | facts),
        )
