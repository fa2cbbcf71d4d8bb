"""Models with one fixed batch each, and the step that trains them."""

import torch
from torch import nn


def resnet50():
    import torchvision  # Slow to import, and only this model needs it.

    return torchvision.models.resnet50(), (32, 3, 224, 224)


def transformer():
    layer = nn.TransformerEncoderLayer(256, nhead=4, dim_feedforward=1024, dropout=0, batch_first=True)
    return nn.TransformerEncoder(layer, num_layers=4), (16, 128, 256)


def tiny():
    """So small that the GPU waits for the launches."""
    layers = [layer for _ in range(8) for layer in (nn.Linear(64, 64), nn.Tanh())]
    return nn.Sequential(*layers), (32, 64)


MODELS = {model.__name__: model for model in (resnet50, transformer, tiny)}


class Training:
    def __init__(self, name):
        torch.manual_seed(0)
        model, batch_shape = MODELS[name]()
        self.model = model.cuda()
        self.batch = torch.randn(batch_shape).pin_memory().cuda()
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3, momentum=0.9)

    def step(self, reduce_gradient=None):
        self.optimizer.zero_grad()
        loss = (self.model(self.batch) - 1).square().mean()
        loss.backward()
        if reduce_gradient:
            for parameter in self.model.parameters():
                reduce_gradient(parameter.grad)
        self.optimizer.step()
        return loss.detach()
