"""`paac.nn.accelerate` gives what PyTorch does, in each thing that research code does."""

import copy
import io
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

torch = pytest.importorskip("torch")

from networks import LIMITS, assert_close, compare, gradients, passes, small, sprites  # noqa: E402
from torch import nn  # noqa: E402

import paac  # noqa: E402

pytestmark = pytest.mark.usefixtures("seeded_torch")
NOW, NEXT = sprites(40, 1) / 255, sprites(7, 2) / 255


def several_passes(module):
    outputs = [module(NOW), module(NEXT)]
    with torch.no_grad():
        outputs.append(module(NEXT))
    module(NOW.flip(0))
    return gradients(module, torch.cat([*outputs, module(NOW[:1])]))


def without_gradients(module):
    with torch.no_grad():
        outputs = [module(NOW), module(NEXT), module(NOW)]
    with torch.inference_mode():
        outputs.append(module(NOW))
    assert not any(it.requires_grad for it in outputs)
    return outputs


def a_target_network(module):
    target, found = copy.deepcopy(module).requires_grad_(False), []
    for _ in range(3):
        found += gradients(module, (module(NOW) - 0.5 * target(NOW)) ** 2)
        for ours, theirs in zip(target.parameters(), module.parameters()):
            theirs.data -= 1e-2 * theirs.grad
            ours.data.copy_(0.5 * ours.data + 0.5 * theirs.data)
    return found


def a_frozen_layer(module):
    module[0].requires_grad_(False)
    return gradients(module, module(NOW))


def accumulation_and_clipping(module):
    for pictures in [NOW, NEXT, NOW]:
        module(pictures).square().sum().backward()
    norm = nn.utils.clip_grad_norm_(module.parameters(), 0.5)
    return [norm, *(it.grad for it in module.parameters())]


def a_retained_graph(module):
    output, weights = module(NOW), list(module.parameters())
    first = torch.autograd.grad(output.sum(), weights, retain_graph=True)
    return [*first, *gradients(module, output)]


def a_second_gradient(module):
    first = torch.autograd.grad(module(NOW).square().sum(), module.parameters(), create_graph=True)
    return gradients(module, torch.cat([it.flatten() for it in first]))


def a_batch_of_gradients(module):
    output, weights = module(NEXT).sum(1), list(module.parameters())
    return torch.autograd.grad(output, weights, torch.eye(len(output)), is_grads_batched=True)


def an_input_that_is_overwritten(module):
    pictures = NOW.clone()
    first = module(pictures).detach()
    pictures.numpy()[:] = NOW.flip(0)
    return [first, *gradients(module, module(pictures))]


def a_write_between_the_passes(module):
    output = module(NOW)
    module[2].weight.data.neg_()
    return gradients(module, output)


@pytest.mark.parametrize(
    "use",
    [
        several_passes,
        without_gradients,
        a_target_network,
        a_frozen_layer,
        accumulation_and_clipping,
        a_retained_graph,
        a_second_gradient,
        a_batch_of_gradients,
        an_input_that_is_overwritten,
        a_write_between_the_passes,
    ],
)
def test_a_use_gives_the_plain_modules_numbers(use):
    assert passes(compare(small(), use)) > 0


def steps_of(optimizer, **settings):
    def change(module):
        gradients(module, module(NEXT))
        optimizer(module.parameters(), lr=1e-2, **settings).step()

    return change


def set_data(module):
    module[0].weight.data = -module[0].weight.data


def write_one_number(module):
    module[0].weight.detach().numpy()[-1, -1, -1, -1] += 2


@pytest.mark.parametrize("precision", ["f32", "int16"])
@pytest.mark.parametrize(
    "change",
    [
        steps_of(torch.optim.SGD),
        steps_of(torch.optim.Adam, fused=True),
        steps_of(torch.optim.RMSprop, foreach=True),
        set_data,
        write_one_number,
        lambda it: it[5].weight.data[-1].fill_(0.1),
        lambda it: it[2].bias.data.add_(1),
        lambda it: it.load_state_dict(small().state_dict()),
        lambda it: it.load_state_dict(small().state_dict(), assign=True),
        lambda it: nn.utils.vector_to_parameters(torch.randn(14_004), it.parameters()),
    ],
)
def test_no_change_of_the_weights_is_missed(change, precision):
    fast = paac.nn.accelerate(small(), precision)
    with torch.no_grad():
        before = fast(NOW)
    change(fast)
    plain = small()
    plain.load_state_dict(fast.state_dict())
    with torch.no_grad():
        after = fast(NOW)
    assert not torch.equal(after, before)
    assert_close([after], [plain(NOW)], LIMITS[precision])
    fresh = paac.nn.accelerate(plain, precision)
    assert_close(gradients(fast, fast(NOW)), gradients(fresh, fresh(NOW)), 0)


def test_a_step_before_the_backward_pass_is_refused_as_in_pytorch():
    fast = paac.nn.accelerate(small())
    output = fast(NOW)
    steps_of(torch.optim.SGD)(fast)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.sum().backward()


def test_a_tiny_loss_keeps_its_gradient():
    fast = paac.nn.accelerate(small())
    usual, tiny = (gradients(fast, fast(NOW) * scale) for scale in [1, 2**-70])
    assert_close([it * 2.0**70 for it in tiny], usual, 0)


def test_a_second_network_on_one_frame_and_any_method_are_covered():
    class Agent(nn.Module):
        def __init__(self):
            super().__init__()
            self.policy, self.predictor = small(), small(1)
            self.target = small(1).requires_grad_(False)

        def act(self, x):
            frame = x[:, -1:] / 255
            return self.policy(x / 255) + (self.predictor(frame) - self.target(frame)) ** 2

    fast = compare(Agent(), lambda it: [*gradients(it, it.act(sprites())), it.policy(NOW)])
    assert passes(fast) == 4


def test_copies_and_pickles_are_accelerated_and_have_their_own_weights():
    fast, file = paac.nn.accelerate(small(), "f32"), io.BytesIO()
    expected = fast(NOW)
    torch.save(fast, file)
    file.seek(0)
    copies = copy.deepcopy(fast), pickle.loads(pickle.dumps(fast))
    fast[0].weight.data.zero_()
    for other in [*copies, torch.load(file, weights_only=False)]:
        assert torch.equal(other(NOW), expected) and passes(other) == 1
    assert torch.equal(fast[:2](NOW), fast[1](fast[0](NOW)))


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:paac.nn")
def test_pytorchs_tracers_see_the_plain_module():
    plain = small()
    fast = paac.nn.accelerate(copy.deepcopy(plain))
    scripts = torch.jit.trace(fast, NEXT, check_trace=False), torch.jit.script(fast)
    for traced in [*scripts, torch.compile(fast, backend="eager", fullgraph=True)]:
        assert torch.equal(traced(NOW), plain(NOW))


def test_results_do_not_depend_on_threads_and_pythons_may_share_a_module():
    fast = paac.nn.accelerate(small())

    def run(threads):
        torch.set_num_threads(threads)
        output = fast(NOW)
        return [output, *torch.autograd.grad(output, fast.parameters(), output.detach())]

    expected = run(1)
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(run, [2, 3, 1] * 4):
            assert_close(found, expected, 0)


SHARING = """
import os, networks, paac, torch
torch.set_num_threads(2)
envs = paac.AtariVectorEnv("pong", 4, num_threads=2)
fast, screens = paac.nn.accelerate(networks.nature()), torch.from_numpy(envs.reset(seed=1)[0]) / 255
before = set(os.listdir("/proc/self/task"))
fast(screens).sum().backward()
new = set(os.listdir("/proc/self/task")) - before
assert not any("worker" in open(f"/proc/self/task/{it}/comm").read() for it in new)
actions = [0] * 4
if not os.fork():
    envs.step(actions)
    os._exit(0)
assert os.wait()[1] == 0
twin = paac.AtariVectorEnv("pong", 4, num_threads=1)
twin.reset(seed=1)
assert (envs.step(actions)[0] == twin.step(actions)[0]).all()
"""


def test_the_kernels_use_pytorchs_threads_and_a_forked_environment_does_not():
    paths = os.pathsep.join(sys.path)
    command = [sys.executable, "-c", SHARING]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, check=True, timeout=120)


def test_paac_needs_pytorch_only_for_this():
    code = "import paac, sys; assert 'torch' not in sys.modules and not hasattr(paac, 'other')"
    subprocess.run([sys.executable, "-c", code], check=True)
