<testsuite><testcase name="two_gpus"><skipped message="needs 2 GPUs"/></testcase></testsuite>
