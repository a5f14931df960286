"""`paac.nn.accelerate` gives what PyTorch does, for each kind of network and of input."""

import copy
import warnings

import pytest

torch = pytest.importorskip("torch")

import networks  # noqa: E402
from networks import LIMITS, assert_close, compare, gradients, passes, small, sprites  # noqa: E402
from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

import paac  # noqa: E402

pytestmark = pytest.mark.usefixtures("seeded_torch")
NATURE = "4x84x84 -> conv 32 8x8/4, relu, conv 64 4x4/2, relu, conv 64 3x3/1, relu, flatten"


def on(pictures):
    return lambda module: gradients(module, module(pictures))


class Written(nn.Module):
    """The layers of `small`, under any forward pass."""

    def __init__(self, function):
        super().__init__()
        self.first, _, self.second, _, _, self.dense, _ = small()
        self.function = function

    def forward(self, *inputs):
        return self.function(self, *inputs)

    def top(self, hidden):
        return self.dense(self.second(hidden).relu().flatten(1))


def check_whole(plain, pictures, precision, is_smooth):
    """Gives what the kernels took, which must be all."""
    fast = paac.nn.accelerate(copy.deepcopy(plain), precision)
    ours, theirs = (on(pictures / 255)(it) for it in (fast, plain))
    assert_close(ours[:1], theirs[:1], LIMITS[precision])
    # The limits hold with the same ReLUs active, and in int16 a few go the other way.
    assert_close(ours, theirs, LIMITS[precision] if is_smooth or precision == "f32" else 0.1)
    assert list(fast.state_dict()) == list(plain.state_dict()) and repr(fast) == repr(plain)
    (line,) = paac.nn.describe(fast).splitlines()
    assert line.startswith("Kernels, 1x") and "linear" in line
    return line


@pytest.mark.parametrize("precision, is_smooth", [("f32", 0), ("int16", 0), ("int16", 1)])
def test_nature_impala_and_random_networks_run_whole_on_the_kernels(precision, is_smooth):
    nature = check_whole(networks.nature(is_smooth), networks.screens(40), precision, is_smooth)
    assert is_smooth or nature == f"Kernels, 1x: {NATURE}, linear 512"
    impala = check_whole(networks.Impala(is_smooth), networks.screens(4), precision, is_smooth)
    assert [impala.count(it) for it in ["conv", "max_pool", "add"]] == [15, 3, 6]
    for seed in range(40):
        torch.manual_seed(seed)
        check_whole(*networks.random_network(seed, is_smooth), precision, is_smooth)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda x: x / 255,
        lambda x: x.float() / 255.0,
        lambda x: x.to(torch.float32).div(256),
        lambda x: x * (1 / 255),
        lambda x: x.float(),
        lambda x: (x.permute(0, 1, 3, 2) / 255).flip(3),
        lambda x: (x / 255).contiguous(memory_format=torch.channels_last),
    ],
)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_bytes_are_found_however_they_became_floats(prepare, dtype):
    plain = Written(lambda self, x: self.top(self.first(prepare(x))))
    assert passes(compare(plain, on(sprites().to(dtype)))) == 1


def test_every_byte_over_255_is_found_and_no_other_number():
    pictures = torch.arange(1024).view(1, 4, 16, 16) % 256
    for floats in [pictures / 255, pictures * (1 / 255), (pictures.double() / 255).float()]:
        assert passes(compare(small(), on(floats))) == 1
    for other in [0.5, 100.001 / 255, -1 / 255, 256 / 255, 2, 1e-9, torch.inf, torch.nan]:
        floats = sprites(70) / 255
        floats[-1, -1, -1, -1] = other
        plain = small()
        fast = paac.nn.accelerate(copy.deepcopy(plain))
        with pytest.warns(match="neither bytes nor bytes over 255"):
            torch.testing.assert_close(fast(floats), plain(floats), rtol=0, atol=0, equal_nan=True)


def of_input(module):
    pictures = (sprites() / 255).requires_grad_()
    return [*gradients(module, module(pictures)), pictures.grad]


def in_bf16(module):
    with torch.autocast("cpu"):
        return [module(sprites() / 255)]


def by_each_row(module):
    def loss(weights, picture):
        return torch.func.functional_call(module, weights, picture[None]).sum()

    each = torch.func.vmap(torch.func.grad(loss), (None, 0))
    return each(dict(module.named_parameters()), sprites() / 255).values()


@pytest.mark.parametrize(
    "use, reason",
    [
        (of_input, "the input needs a gradient"),
        (lambda it: on(sprites().double())(it.double()), "not float32 on the CPU"),
        (lambda it: [it(sprites()[:0].float())], "not a batch"),
        (in_bf16, "autocast"),
        (by_each_row, "torch.func"),
    ],
)
def test_pytorch_runs_what_the_kernels_cannot_with_one_warning(use, reason):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fast = compare(small(), use)
        use(fast)
    (warning,) = [it for it in caught if "paac.nn" in str(it.message)]
    assert reason in str(warning.message) and reason in paac.nn.describe(fast)


def test_a_module_goes_to_another_device_and_back():
    plain = small()
    fast = compare(plain, on(sprites() / 255))
    assert fast.to("meta")(sprites().to("meta") / 255).is_meta
    fast.to_empty(device="cpu").load_state_dict(plain.state_dict())
    assert_close(on(sprites() / 255)(fast), on(sprites() / 255)(plain))
    assert passes(fast) == 2


@pytest.mark.parametrize(
    "layer",
    [
        nn.Conv2d(8, 8, 3, padding=2, dilation=2),
        nn.Conv2d(8, 8, 3, padding=1, groups=2),
        nn.Conv2d(8, 8, (1, 3), padding=(0, 1)),
        nn.Conv2d(8, 8, 3, padding=1, padding_mode="circular"),
        nn.Sequential(nn.Conv2d(8, 8, 1, padding=1), nn.AvgPool2d(3, 1)),
        nn.Sequential(nn.MaxPool2d(2, ceil_mode=True), nn.Upsample(7)),
        nn.GroupNorm(2, 8),
        nn.LeakyReLU(),
    ],
)
def test_pytorch_goes_on_from_a_layer_that_the_kernels_lack(layer):
    plain = small()
    plain.insert(2, layer)
    fast = compare(plain, on(sprites() / 255))
    assert "Kernels, 1x: 4x16x16 -> conv 8 4x4/2, relu\n" in paac.nn.describe(fast) + "\n"


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, gradient):
        return -2 * gradient


def with_two_outputs(self, x):
    hidden = self.first(x)
    return torch.cat([self.top(hidden), hidden.flatten(1)], 1)


def with_a_change_under_a_view(self, x):
    hidden = self.second(self.first(x))
    flat = hidden.view(len(x), -1)
    hidden.relu_()
    return self.dense(flat)


def with_a_change_through_a_view(self, x):
    hidden = self.second(self.first(x))
    hidden.flatten(1).relu_()
    return self.dense(hidden.reshape(-1, 500))


def with_a_change_after_a_use(self, x):
    hidden = self.first(x)
    before = hidden + hidden
    hidden.mul_(3)
    return self.top(before) + self.top(hidden)


def with_a_change_before_a_reversal(self, x):
    hidden = self.first(x)
    functional.relu(hidden, inplace=True)
    return self.top(Reversal.apply(hidden))


def with_a_change_of_shape(self, x):
    hidden = self.second(self.first(x))
    hidden.unsqueeze_(0)
    return hidden * hidden.dim()


def with_a_frozen_part(self, x):
    with torch.no_grad():
        hidden = self.first(x)
    return self.top(hidden)


def with_weights_and_input_that_change(self, x):
    alias, x = self.first.weight.detach(), x.clone()
    with torch.no_grad():
        hidden = self.first(x)
    x.numpy()[:] = 0
    alias.neg_()
    return self.top(hidden)


def with_a_checkpoint(self, x):
    from torch.utils.checkpoint import checkpoint

    return checkpoint(self.top, self.first(x), use_reentrant=False)


@pytest.mark.parametrize(
    "function",
    [
        with_two_outputs,
        with_a_change_under_a_view,
        with_a_change_through_a_view,
        with_a_change_after_a_use,
        with_a_change_before_a_reversal,
        with_a_change_of_shape,
        with_a_frozen_part,
        with_weights_and_input_that_change,
        with_a_checkpoint,
        lambda self, x: self.top(self.first(x) + self.first(x.flip(0))),
        lambda self, x: self.top(torch.add(it := self.first(x), it.relu(), alpha=2)),
        lambda self, x: self.top(functional.conv2d(x, self.first.weight.tanh(), stride=2)),
        lambda self, x: self.top(torch.jit.trace(torch.tanh, torch.ones(1))(self.first(x))),
        lambda self, x: self.second(self.first(x)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_any_forward_pass_keeps_its_meaning(function):
    assert passes(compare(Written(function), on(sprites() / 255))) > 0


def test_a_module_follows_its_own_flags_and_new_layers():
    def use(module):
        found = on(sprites() / 255)(module)
        module.function = lambda self, x: self.top(self.first(x).relu())
        found += on(sprites() / 255)(module)
        torch.manual_seed(2)
        module.second = nn.Conv2d(8, 20, 5, padding=1)
        return found + on(sprites() / 255)(module)

    assert passes(compare(Written(lambda self, x: self.top(self.first(x))), use)) == 3


def test_a_lazy_layer_finds_its_size():
    def use(module):
        torch.manual_seed(2)
        return on(sprites() / 255)(module)

    plain = small()
    plain[5] = nn.LazyLinear(9)
    assert passes(compare(plain, use)) == 1


def test_an_activation_that_is_kept_has_the_weights_of_its_call():
    def forward(self, x):
        self.kept = self.first(x)
        return self.top(self.kept)

    def use(module):
        module(sprites() / 255)
        module.first.weight.data.zero_()
        return gradients(module, module.kept)

    fast = compare(Written(forward), use)
    with pytest.raises(RuntimeError, match=r"retain_grad\(\) before the next layer"):
        fast.kept.retain_grad()


def test_an_activation_has_its_gradient_under_a_hook_or_if_it_was_retained():
    def forward(self, x):
        self.kept = self.first(x)
        self.kept.retain_grad()
        return self.top(self.kept)

    compare(Written(forward), lambda it: [*on(sprites() / 255)(it), it.kept.grad])

    def under_a_hook(module):
        kept = []
        module[1].register_forward_hook(lambda _, __, output: kept.append(output))
        return torch.autograd.grad(module(sprites() / 255).sum(), kept)

    with pytest.warns(match="forward hook"):
        compare(small(), under_a_hook)


def test_mistakes_get_clear_errors():
    with pytest.raises(TypeError, match="takes an nn.Module"):
        paac.nn.accelerate(small)
    with pytest.raises(ValueError, match="give one of"):
        paac.nn.accelerate(small(), "bf16")
    with pytest.raises(TypeError, match="not accelerated"):
        paac.nn.describe(small())
    with pytest.warns(match="no Conv2d"):
        paac.nn.accelerate(nn.Linear(2, 2))
    fast = paac.nn.accelerate(small())
    for shape, message in [((3, 16, 16), "to have 4 channels"), ((4, 20, 20), "shapes cannot be")]:
        with pytest.raises(RuntimeError, match=message):
            fast(sprites(shape=shape) / 255)
    assert type(small()(sprites() / 255)) is type(fast(sprites() / 255)) is torch.Tensor
