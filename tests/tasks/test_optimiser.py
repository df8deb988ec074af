import torch

from leadwise.tasks.training import AdamW


def test_adamw_takes_torchs_own_steps_with_frozen_weights_and_after_a_restore():
    start = torch.randn(3, 5, generator=torch.Generator().manual_seed(0))

    def trained(make):
        weights = [torch.nn.Parameter(each.clone()) for each in start]
        saved = None
        for step in range(6):
            groups = [{"params": weights[:2]}, {"params": weights[2:], "lr": 0.1}]
            optimiser = make(groups, betas=(0.9, 0.95), weight_decay=0.3)
            if saved:
                optimiser.load_state_dict(optimiser.state_dict() | saved)
            for at, weight in enumerate(weights):
                weight.grad = None if at > step else weight.detach().sin()
            optimiser.step()
            saved = {"state": optimiser.state_dict()["state"]}
        return torch.stack(weights)

    theirs = trained(lambda groups, **settings: torch.optim.AdamW(groups, fused=True, **settings))

    assert torch.equal(trained(AdamW), theirs)
