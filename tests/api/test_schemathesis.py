"""Requests generated from the OpenAPI document, well formed or not, never get a 5xx."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]
KNOWN = {"user_id": "u1", "item_id": "i1", "model_id": 1, "job_id": 1}


def test_no_request_gets_a_server_error(configure, stock, serve):
    stock(configure())
    service = serve(configure())
    schema = schemathesis.openapi.from_dict(service.http.get("/openapi.json").json())
    schema.validate()
    for result in schema.get_all_operations():
        operation = result.ok()
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

        @settings(max_examples=12, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(cases, st.booleans())
        def ask(case, of_known_things):
            if of_known_things and case.method != "DELETE":
                case.path_parameters = {name: KNOWN.get(name, value) for name, value in case.path_parameters.items()}
            key = {"Authorization": service.http.headers["Authorization"]}
            case.call_and_validate(base_url=service.url, headers=key, checks=CHECKS)

        ask()
