"""Trains or runs a model, and prints what Python itself computes for each role.

It stops after a last forward pass, with gradients still there, so that every role has tensors at the end.
"""

import os
import sys

import torch
from scenario import run
from torch import nn
from torch.utils.checkpoint import checkpoint

STEPS = 5
OPTIONS = set(sys.argv[2:])
kept = {}


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.register_buffer("scale", torch.ones(1024, width))

    def forward(self, x):
        return x + self.mlp(self.norm(x)) * self.scale


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(8192, 512)
        self.layers = nn.ModuleList(Block(512) for _ in range(4))
        self.head = nn.Linear(512, 8192)

    def forward(self, ids):
        x = self.embed(ids)
        for layer in self.layers:
            x = (
                checkpoint(layer, x, use_reentrant="reentrant" in OPTIONS)
                if "checkpoint" in OPTIONS
                else layer(x)
            )
        return nn.CrossEntropyLoss()(self.head(x).flatten(0, 1), ids.flatten())


def llama():
    import transformers

    sizes = {"hidden_size": 512, "intermediate_size": 1408, "num_hidden_layers": 4, "num_attention_heads": 8}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, vocab_size=8192, use_cache=False))


def tokens():
    return torch.randint(8192, (4, 1024)).cuda()


def language_model(model):
    if "checkpoint" in OPTIONS:
        model.gradient_checkpointing_enable()
    if "lora" in OPTIONS:
        import peft

        model = peft.get_peft_model(model, peft.LoraConfig(r=64, target_modules="all-linear"))
    return train(model, tokens, lambda model, ids: model(input_ids=ids, labels=ids).loss)


def image_model(model):
    return train(
        model, lambda: torch.randn(32, 3, 224, 224).cuda(), lambda model, x: model(x).logsumexp(-1).mean()
    )


def stack():
    return train(Stack(), tokens, lambda model, ids: model(ids))


def causal():
    return language_model(llama())


def resnet():
    import torchvision

    return image_model(torchvision.models.resnet50())


def vit():
    import torchvision

    return image_model(torchvision.models.vit_b_16())


def t5():
    import transformers

    sizes = {"d_model": 256, "d_ff": 1024, "num_layers": 3, "vocab_size": 8192}
    config = transformers.T5Config(**sizes, decoder_start_token_id=0, use_cache=False)
    return language_model(transformers.T5ForConditionalGeneration(config))


def lstm():
    model = nn.LSTM(512, 1024, num_layers=3)
    return train(
        model, lambda: torch.randn(128, 64, 512).cuda(), lambda model, x: model(x)[0].square().mean()
    )


def generate():
    model = kept["model"] = llama().cuda().eval()
    kept["cache"] = model.generate(
        tokens(),
        min_new_tokens=STEPS,
        max_new_tokens=STEPS,
        do_sample=False,
        use_cache=True,
        return_dict_in_generate=True,
        pad_token_id=0,
    ).past_key_values


def distribute(model):
    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    if "ddp" in OPTIONS:
        return nn.parallel.DistributedDataParallel(model)
    from torch.distributed.fsdp import fully_shard

    for layer in model.layers:
        fully_shard(layer)
    return fully_shard(model)


def train(model, next_batch, loss_of):
    model = kept["model"] = model.cuda().train()
    if "frozen" in OPTIONS:
        model.embed.requires_grad_(False)
    if OPTIONS & {"ddp", "fsdp"}:
        model = distribute(model)
    wanted = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if "sgd" in OPTIONS:
        optimizer = torch.optim.SGD(wanted, 1e-3, momentum=0.9)
    else:
        optimizer = torch.optim.AdamW(wanted, fused="fused" in OPTIONS or None)
    if "compile" in OPTIONS:
        model = torch.compile(model)

    def forward():
        kept["inputs"] = next_batch()
        with torch.autocast("cuda", torch.bfloat16, enabled="autocast" in OPTIONS):
            return loss_of(model, kept["inputs"])

    for _ in range(STEPS):
        optimizer.zero_grad()
        forward().backward()  # backward
        optimizer.step()
    kept.update(optimizer=optimizer, loss=forward())
    return round(kept["loss"].item(), 2)


def storages(tensors):
    local = (getattr(tensor, "_local_tensor", tensor) for tensor in tensors if torch.is_tensor(tensor))
    return {
        (tensor.untyped_storage().data_ptr(), tensor.untyped_storage().nbytes())
        for tensor in local
        if tensor.is_cuda
    }


def saved_for_backward(loss):
    """Walks the graph. Only reentrant checkpointing keeps its inputs where a walk finds them."""
    nodes, seen = [loss.grad_fn], set()
    while nodes:
        node = nodes.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        nodes.extend(following for following, _ in node.next_functions)
        for name in dir(node):
            if name.startswith("_saved_") or name == "saved_tensors":
                value = getattr(node, name)
                yield from value if isinstance(value, tuple) else [value]


def figures():
    model = kept["model"]
    roles = {"parameters": storages([*model.parameters(), *model.buffers()])}
    if "cache" in kept:
        roles["kv_cache"] = storages(
            tensor for layer in kept["cache"].layers for tensor in (layer.keys, layer.values)
        )
    else:
        roles["gradients"] = storages(parameter.grad for parameter in model.parameters())
        roles["optimizer_state"] = storages(
            value for state in kept["optimizer"].state.values() for value in state.values()
        )
    if "fsdp" in OPTIONS:  # The root stays gathered after its forward pass, and no longer lists its shards.
        roles["parameters"] |= storages(kept["optimizer"].param_groups[0]["params"])
        roles["gradients"] = storages(
            parameter.grad for parameter in kept["optimizer"].param_groups[0]["params"]
        )
    if "loss" in kept and ("checkpoint" not in OPTIONS or "reentrant" in OPTIONS):
        roles["activations"] = (
            storages(saved_for_backward(kept["loss"])) - roles["parameters"] - storages([kept["inputs"]])
        )
    return {
        "pools": {},
        "steps": STEPS,
        "roles": {role: sum(size for _, size in found) for role, found in roles.items()},
    }


torch.manual_seed(0)
run(globals(), figures)
