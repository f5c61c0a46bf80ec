import pytest

pytest.register_assert_rewrite("support")

from support.helpers import EXECUTABLE, save_model  # noqa: E402


def pytest_report_header():
    return f"symshape: {EXECUTABLE}"


@pytest.fixture
def model_file(tmp_path):
    """Saves a graph, given as text or as a ModelProto, in the test's own directory and returns its path."""
    return lambda graph, name="model.onnx", opset=21: save_model(graph, tmp_path / name, opset)
