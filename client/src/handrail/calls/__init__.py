"""The API's calls, each written once for the blocking client and the async one."""
