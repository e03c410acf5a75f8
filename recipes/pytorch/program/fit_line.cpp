// Fits y = 3x + 1 by gradient descent, with libtorch and no Python.
#include <torch/torch.h>

#include <cmath>
#include <iostream>

int main() {
  torch::manual_seed(0);
  torch::nn::Linear line(1, 1);
  torch::optim::SGD optimizer(line->parameters(), 0.1);
  for (int step = 0; step < 200; ++step) {
    auto x = torch::randn({32, 1});
    optimizer.zero_grad();
    torch::mse_loss(line(x), 3 * x + 1).backward();
    optimizer.step();
  }
  auto slope = line->weight.item<double>();
  std::cout << "slope fitted with libtorch: " << slope << "\n";
  return std::abs(slope - 3) < 0.01 ? 0 : 1;
}
