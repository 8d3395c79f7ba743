<Schema name="Shop">
  <Cube name="Sales">
    <Table name="SALES"/>
    <Dimension name="Sale">
      <Hierarchy hasAll="true"><Level name="Number" column="SALE" type="Integer"/></Hierarchy>
    </Dimension>
    <Dimension name="Product">
      <Hierarchy hasAll="true"><Level name="Name" column="PRODUCT"/></Hierarchy>
    </Dimension>
    <Measure name="Quantity" column="QUANTITY" aggregator="sum"/>
  </Cube>
</Schema>
