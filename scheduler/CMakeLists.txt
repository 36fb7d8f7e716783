add_subdirectory(core)

add_library(rf_scheduler STATIC
    admission.c
    lead.c
    ledger.c
    plan_memo.c
    service.c
    store_inputs.c
)
target_link_libraries(rf_scheduler PUBLIC rf_core rf_io rf_engine)
