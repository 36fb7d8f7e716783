add_subdirectory(core)

add_library(rf_scheduler STATIC
    admission.c
    aide.c
    bell.c
    courier.c
    forecaster.c
    intake.c
    lead.c
    ledger.c
    listener.c
    plan_memo.c
    publisher.c
    restore.c
    service.c
    store_inputs.c
    term.c
)
target_link_libraries(rf_scheduler PUBLIC rf_core rf_io rf_engine)
