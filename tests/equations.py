"""The papers' equations, one node at a time, with no blocks, batches or custom gradients."""

import torch
import torch.nn.functional as F


def vanilla_attention(layer, rows):
    if layer.project is None:
        return sum(rows) / len(rows)
    w, b, c = layer.project.weight, layer.project.bias, layer.context.weight[0]
    alpha = torch.softmax(torch.stack([c @ torch.tanh(w @ h + b) for h in rows]), 0)
    return sum(a * h for a, h in zip(alpha, rows, strict=True))


def graph_attention(layer, own, neighbours):
    heads = []
    count, width = layer.source_vector.shape
    for k in range(count):
        w = layer.project.weight[k * width : (k + 1) * width]
        a = torch.cat([layer.target_vector[k], layer.source_vector[k]])
        rows = [own, *neighbours]
        alpha = torch.softmax(torch.stack([F.leaky_relu(a @ torch.cat([w @ own, w @ h]), 0.2) for h in rows]), 0)
        heads.append(sum(weight * (w @ h) for weight, h in zip(alpha, rows, strict=True)))
    return sum(heads) / count if layer.average else torch.cat(heads)


def graph_convolution(layer, adjacency, h):
    with_loops = adjacency + torch.eye(len(adjacency), dtype=h.dtype)
    scale = torch.diag(with_loops.sum(1) ** -0.5)
    return scale @ with_loops @ scale @ h @ layer.project.weight.T


def gru_aggregate(layer, rows):
    """Equations 1 to 9."""
    h = torch.zeros(layer.dense.in_features, dtype=layer.dense.weight.dtype)
    for x in rows:
        xr, xz, xn = (layer.from_input.weight @ x + layer.from_input.bias).chunk(3)
        hr, hz, hn = (layer.from_state.weight @ h + layer.from_state.bias).chunk(3)
        r, z = torch.sigmoid(xr + hr), torch.sigmoid(xz + hz)
        h = (1 - z) * torch.tanh(xn + r * hn) + z * h
    return torch.relu(layer.dense.weight @ h + layer.dense.bias) if rows else h


def bilstm(layer, rows):
    states = []
    for suffix, sequence in (("_l0", rows), ("_l0_reverse", rows[::-1])):
        wi, wh, bi, bh = (
            getattr(layer.lstm, name + suffix) for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        h = c = torch.zeros(layer.lstm.hidden_size, dtype=wi.dtype)
        for x in sequence:
            i, f, g, o = (wi @ x + bi + wh @ h + bh).chunk(4)
            c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
            h = torch.sigmoid(o) * torch.tanh(c)
        states.append(h)
    return torch.cat(states)


def interactive_attention(layer, times, places):
    """Equations 13 to 19."""

    def attend(side, units, others):
        query = sum(others) / len(others)
        alpha = torch.softmax(torch.stack([torch.tanh(e @ side.bilinear.weight @ query + side.bias) for e in units]), 0)
        return sum(a * e for a, e in zip(alpha, units, strict=True))

    return torch.cat([attend(layer.over_times, times, places), attend(layer.over_places, places, times)])


def assert_same_values_and_gradients(fast, plain, tensors):
    torch.testing.assert_close(fast, plain, rtol=1e-6, atol=1e-8)
    probe, tensors = torch.randn_like(plain), list(tensors)
    ours, theirs = (
        torch.autograd.grad((out * probe).sum(), tensors, materialize_grads=True, retain_graph=True)
        for out in (fast, plain)
    )
    assert any(gradient.abs().sum() > 0 for gradient in theirs)
    for a, b in zip(ours, theirs, strict=True):
        torch.testing.assert_close(a.to_dense(), b, rtol=1e-6, atol=1e-8)
